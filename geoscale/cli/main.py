"""The `geoscale` command."""

import gc
import glob
import os
import sys

import typer

from geoscale.cli.assemble import assemble
from geoscale.cli.compare import compare
from geoscale.cli.convert import convert
from geoscale.cli.decompose import decompose
from geoscale.cli.demo import demo
from geoscale.cli.draft_plan import draft_plan
from geoscale.cli.features import features
from geoscale.cli.fit_brdf import fit_brdf
from geoscale.cli.georeference import georeference
from geoscale.cli.info import info
from geoscale.cli.inspect import inspect
from geoscale.cli.maps import raster, section
from geoscale.cli.normals import normals
from geoscale.cli.photometric import photometric
from geoscale.cli.recognize import recognize
from geoscale.cli.register import register
from geoscale.cli.render import render
from geoscale.cli.scene import scene

app = typer.Typer(
    help="Range scans and reflectance, with nothing to tune.",
    epilog="Exit status: 0 done, 1 no trusted answer, 2 bad input, 3 a part failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo,
    info,
    convert,
    features,
    register,
    assemble,
    recognize,
    inspect,
    draft_plan,
    compare,
    georeference,
    section,
    raster,
    fit_brdf,
    render,
    decompose,
    photometric,
    normals,
    scene,
):
    app.command()(command)


def expanded(arguments: list[str]) -> list[str]:
    """With wildcards matched, which Windows' shells leave to us; but not in our own patterns."""
    words = []
    for previous, word in zip(["", *arguments], arguments, strict=False):
        word = os.path.expanduser(word)  # noqa: PTH111
        is_ours = previous in ("--mask", "--color") or word.startswith("-")
        words += [word] if is_ours else sorted(glob.glob(word, recursive=True)) or [word]  # noqa: PTH207
    return words


def main() -> None:
    # Importing numba and matplotlib leaves no garbage, and looking for some takes a fifth of a run.
    gc.set_threshold(200_000)
    try:
        arguments = expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
        app(arguments, prog_name="geoscale")
    finally:
        gc.freeze()

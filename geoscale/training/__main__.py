"""Rebuilds the learned files that the package ships."""

import logging
from pathlib import Path

import typer

from geoscale.normals.learned import BASE, HEADS, SMALL, backbone_of
from geoscale.reflectance.fitting.space import MATERIALS
from geoscale.reflectance.formats.reading import read_brdf
from geoscale.reflectance.inverse.prior import PRIOR
from geoscale.reflectance.rendering.lights import read_environment
from geoscale.scene.semantics.scores import CLASS_HEAD
from geoscale.scene.shape.layers import WEIGHTS
from geoscale.training import gloss, pictures
from geoscale.training.materials import fit_materials, measured_files

app = typer.Typer(add_completion=False, help=__doc__)


@app.command()
def materials(merl: Path, output: Path = MATERIALS) -> None:
    """The fits of a folder of MERL's .slice or .binary files."""
    fit_materials(merl, output)


@app.command()
def prior(merl: Path, probes: Path, output: Path = PRIOR) -> None:
    """The prior of decompose, from that folder and one of lat-long .hdr lights."""
    tables = pictures.tables_of(list(map(read_brdf, measured_files(merl))))
    lights = [read_environment(path).resized(64) for path in sorted(probes.glob("*.hdr"))]
    gloss.train_prior(tables, pictures.make_examples(tables, lights)).save(output)


@app.command()
def normals(
    nyu: Path,
    output: Path | None = None,
    start: Path | None = None,
    small: bool = False,
    bfloat16: bool = False,
) -> None:
    """The head of the normal predictor, from the training frames of NYU Depth V2.

    --start continues from another head, on its backbone.
    --small trains the one for DINOv2-small.
    --bfloat16 computes in that type, which is faster on a processor that has it.
    """
    from geoscale.training.head import make_examples, train_head

    _log_progress()
    backbone = (SMALL if small else BASE) if start is None else backbone_of(start)
    examples = make_examples(nyu, backbone, bfloat16=bfloat16)
    train_head(examples, output or HEADS[backbone], start=start, bfloat16=bfloat16)


@app.command()
def classes(nyu: Path, output: Path = CLASS_HEAD, bfloat16: bool = False) -> None:
    """The head of scene.classes, from the labelled frames of NYU Depth V2."""
    from geoscale.training.classes import labelled_views, train_classes

    train_classes(list(labelled_views(nyu, bfloat16=bfloat16)), output)


@app.command()
def shapes(
    modelnet: Path,
    output: Path = WEIGHTS,
    device: str = "cpu",
    share: float = 1.0,
    batches: int = 1,
) -> None:
    """The space of shapes, from ModelNet10's voxels as .npz.

    --output is a folder. --share is that of the usual examples and steps.
    --batches makes each step so many times as large, which costs a GPU no time.
    """
    from geoscale.training.things.recipe import Run, train_shapes

    _log_progress()
    train_shapes(Run(modelnet, output, device, share, batches))


@app.command()
def things(
    modelnet: Path,
    output: Path = WEIGHTS,
    device: str = "cpu",
    share: float = 1.0,
    batches: int = 1,
) -> None:
    """The networks that part a room's things and find their sides and kinds, in the same way."""
    from geoscale.training.things.recipe import Run, train_things

    _log_progress()
    train_things(Run(modelnet, output, device, share, batches))


def _log_progress() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("geoscale").setLevel(logging.INFO)


if __name__ == "__main__":
    app()

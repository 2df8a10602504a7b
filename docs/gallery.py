"""Runs each tutorial, and writes a page beside it with what it printed and drew.

    python docs/gallery.py [--renew] [SCRIPTS]

A tutorial is a script whose top-level comments are its prose. `--renew` also replaces the pictures
in docs/images that come from tutorials.
"""

import argparse
import os
import shutil
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from io import StringIO
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

DOCS = Path(__file__).resolve().parent
SCRIPTS = sorted(DOCS.glob("tutorials/*.py"))


def run(script: Path) -> Iterator[str | Path]:
    """Pieces of Markdown, and pictures, which last until the next piece is asked for."""
    names: dict[str, Any] = {}
    with TemporaryDirectory() as folder, chdir(folder):
        Path("data_samples").symlink_to(DOCS.parent / "data_samples")
        for is_prose, lines in groupby(
            script.read_text("utf-8").splitlines(), lambda line: line[:1] == "#"
        ):
            if is_prose:
                yield "\n".join(line[2:] for line in lines)
                continue
            code, before = "\n".join(lines).strip(), set(Path().glob("*.png"))
            with redirect_stdout(StringIO()) as printed:
                exec(compile(code, script, "exec"), names)
            yield f"```python\n{code}\n```"
            if printed.getvalue():
                yield f"```text\n{printed.getvalue()}```"
            yield from sorted(set(Path().glob("*.png")) - before)


def write_page(script: Path, folder: Path) -> str | None:
    """Write a tutorial's page and pictures, and return what it lacked to run to its end.

    With `GEOSCALE_NEEDS_EXTRAS` set, a missing extra or missing data is an error.
    """
    parts, lacking = [], None
    try:
        for part in run(script):
            if isinstance(part, Path):
                shutil.copy(part, folder)
            parts.append(f"![{part.stem}]({part})" if isinstance(part, Path) else part)
    except (ImportError, KeyError) as error:
        is_lack = isinstance(error, ImportError) or error.args == ("GEOSCALE_DATA",)
        if not is_lack or "GEOSCALE_NEEDS_EXTRAS" in os.environ:
            raise
        lacking = str(error)
        parts.append(f"The rest was not run here, for lack of: {lacking}")
    parts.append(f"Run [{script.name}]({script.name}) from the root of a clone.\n")
    (folder / f"{script.stem}.md").write_text("\n\n".join(parts), "utf-8")
    return lacking


def renew_pictures() -> None:
    for picture in DOCS.glob("tutorials/*.png"):
        if (kept := DOCS / f"images/{picture.stem}.jpg").exists():
            Image.open(picture).convert("RGB").save(kept, quality=85)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run tutorials and write their pages.")
    parser.add_argument("scripts", nargs="*", type=Path, default=SCRIPTS)
    parser.add_argument("--renew", action="store_true")
    arguments = parser.parse_args()
    for script in arguments.scripts:
        write_page(script.resolve(), DOCS / "tutorials")
    if arguments.renew:
        renew_pictures()

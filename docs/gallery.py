"""Runs each tutorial, and makes it a page with what it printed and drew. MkDocs calls this.

A tutorial is a script whose top-level comments are its prose. `python docs/gallery.py` also renews
the pictures in docs/images that come from tutorials.
"""

import os
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from io import StringIO
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mkdocs.structure.files import File, Files
from PIL import Image

DOCS = Path(__file__).resolve().parent
SCRIPTS = sorted(DOCS.glob("tutorials/*.py"))


def run(script: Path) -> Iterator[str | Path]:
    """Pieces of Markdown, and pictures, which last until the next piece is asked for."""
    names: dict[str, Any] = {}
    with TemporaryDirectory() as folder, chdir(folder):
        Path("data_samples").symlink_to(DOCS.parent / "data_samples")
        for is_prose, lines in groupby(
            script.read_text().splitlines(), lambda line: line[:1] == "#"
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


def on_files(files: Files, config: Any) -> Files:
    """A tutorial that lacks its extra or its data is only listed, unless extras are required."""
    for script in SCRIPTS:
        parts = []
        try:
            for part in run(script):
                if isinstance(part, Path):
                    files.append(
                        File.generated(config, f"tutorials/{part}", content=part.read_bytes())
                    )
                parts.append(f"![{part.stem}]({part})" if isinstance(part, Path) else part)
        except (ImportError, KeyError) as error:
            if "GEOSCALE_NEEDS_EXTRAS" in os.environ:
                raise
            parts.append(f"The rest was not run here, for lack of: {error}")
        parts.append(f"Run [{script.name}]({script.name}) from the root of a clone.")
        files.append(
            File.generated(config, f"tutorials/{script.stem}.md", content="\n\n".join(parts))
        )
    return files


if __name__ == "__main__":
    for script in SCRIPTS:
        for part in run(script):
            if isinstance(part, Path) and (kept := DOCS / f"images/{part.stem}.jpg").exists():
                Image.open(part).convert("RGB").save(kept, quality=85)

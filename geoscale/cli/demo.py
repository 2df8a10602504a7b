"""`geoscale demo`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

import geoscale as gs
from geoscale.cli.console import progress, running
from geoscale.cli.options import Json
from geoscale.cli.register import RESULTS, conclude


def demo(
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FOLDER", help="Write the scans and the results here."),
    ] = Path("geoscale-demo"),
    as_json: Json = False,
) -> None:
    """Scan a procedural object from two sides, and register the scans."""
    from geoscale.cli.files import Folder

    with running():
        names = "source.ply", "target.ply"
        folder = Folder(output, RESULTS + names, [])
        progress("scanning a boulder from two sides")
        scans = gs.synthetic.turntable(gs.synthetic.boulder(), degrees=(0, 65))
        source, target = (replace(scan, name=name) for scan, name in zip(scans, names, strict=True))
        for scan, name in zip(scans, names, strict=True):
            gs.write(folder.file(name), scan)
        conclude(gs.register(source, target, progress=progress), (source, target), folder, as_json)

"""`geoscale demo`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

import geoscale as gs
from geoscale.cli.assembled import RESULTS, conclude
from geoscale.cli.console import progress, running
from geoscale.cli.options import Json


def demo(
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FOLDER", help="Write the scans and the results here."),
    ] = Path("geoscale-demo"),
    as_json: Json = False,
) -> None:
    """Scan two procedural objects, and assemble the pile of scans."""
    from geoscale.cli.files import Folder

    with running():
        progress("scanning two boulders")
        pile = gs.synthetic.sample_pile()
        folder, scans = Folder(output, (*RESULTS, *pile), []), []
        for name, scan in pile.items():
            scans.append(replace(scan, name=str(output / name)))
            gs.write(folder.file(name), scan)
        conclude(gs.assemble(scans, progress=progress), folder, as_json)

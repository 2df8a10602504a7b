"""`geoscale draft-plan`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.console import report, running
from geoscale.cli.options import Json, Units


def draft_plan(
    model: Annotated[Path, Argument(help="A STEP file, or a mesh from a CAD program.")],
    output: Annotated[Path, Option("--output", "-o", help="The plan to write, as TOML.")] = Path(
        "plan.toml"
    ),
    units: Units = None,
    as_json: Json = False,
) -> None:
    """Write a plan for `inspect` that names a model's planes, bores and slots, to be edited."""
    from geoscale.cli.files import Inputs

    with running():
        if output.exists():
            raise gs.InputError(f"{output} exists, and may have been edited; choose another -o")
        plan = gs.draft_plan(Inputs([model], None, None, None, units=units).read_one(0))
        plan.save(output)
        summary = f"wrote {output}: {len(plan.features)} features and {len(plan.checks)} checks"
        report([summary], plan.to_dict(), as_json)

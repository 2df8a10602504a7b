"""Whether the uncertainty of an assembly's links tells their true error."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.stats import spearmanr

import geoscale as gs
from benchmarks.assembly.piles import Pile, errors
from benchmarks.assembly.sites import site
from benchmarks.fitting.folds import left_out
from benchmarks.tables import print_table

app = typer.Typer(add_completion=False)


def link_error(pile: Pile, group: gs.Group, link: gs.Link) -> float:
    """The RMS error of the source's points when the target is put in its true place."""
    target_from_source = np.linalg.inv(group.poses[link.target]) @ group.poses[link.source]
    return errors(pile, {link.source: pile.truths[link.target] @ target_from_source})[0]


@app.command()
def rooms(
    data: Path,
    only: Annotated[str, typer.Option(help="The sites.")] = "kitchen,hotel1,home1,lab,facade",
) -> None:
    """Rank correlations with the true error, and the errors of weak links and of the others."""
    rows = []
    for name in only.split(","):
        pile = site(data, name)
        with left_out(name):
            assembly = gs.assemble(pile.surfaces)
        groups = {index: group for group in assembly.groups for index in group.poses}
        links = [link for link in assembly.links if not link.reason]
        wrongness = np.array([link_error(pile, groups[link.source], link) for link in links])
        uncertainties = [link.uncertainty for link in links]
        measures = (
            uncertainties,
            [link.residual for link in links],
            [max(groups[i].residuals[i] for i in (link.source, link.target)) for link in links],
            [-link.overlap for link in links],
        )
        ranks = (f"{spearmanr(each, wrongness).statistic:.2f}" for each in measures)
        ratios = np.percentile(wrongness / uncertainties, (50, 90))
        is_weak = np.array([link.weak for link in links])
        sides = (
            f"{len(each)}: {100 * np.median(each):.1f}, {100 * each.max():.1f}" if len(each) else 0
            for each in (wrongness[is_weak], wrongness[~is_weak])
        )
        rows.append([name, *ranks, "{:.1f}, {:.1f}".format(*ratios), *sides])
    header = "Site", "ρ of the uncertainty", "of the link's residual", "of the scans' residuals"
    header += "of the overlap", "Error / uncertainty: median, 90 %"
    print_table([*header, "Weak links: median, worst error, cm", "Other links"], rows)


if __name__ == "__main__":
    app()

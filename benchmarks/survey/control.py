"""Real sites against their published poses: the tie to control, and the stations' uncertainties."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.assembly.sites import scans_of, site
from benchmarks.datasets.field import read_points
from benchmarks.fitting.folds import left_out
from benchmarks.tables import print_table
from geoscale.surface.transforms import apply, from_parts
from geoscale.survey.control.adjustment import TieProblem, fitted

#: Map from site.
_MAP = from_parts(Rotation.from_euler("z", 0.7).as_matrix(), (2683000, 1248000, 450))
#: The noise of each surveyed coordinate, in metres.
_NOISE = 0.002
#: The least and the greatest range of a target from its station, in metres.
_RANGES = 10.0, 30.0
#: What a slip of one digit adds to a coordinate, in metres.
_SLIPS = 0.1, 0.9, 10.0, 1000.0

app = typer.Typer(add_completion=False)


@app.command()
def facade(data: Path, count: int = 100, spread: bool = True) -> None:
    """Sets of five targets, each seen from one station, of which one is mistyped.

    Each is the furthest from the others of ten random points; with --no-spread, any point.
    """
    paths, truths = zip(*scans_of(data, "facade"), strict=True)
    scans, random = list(map(read_points, paths)), np.random.default_rng(0)
    with left_out("facade"):
        (group,) = gs.assemble(scans).groups
    ranges = [np.linalg.norm(each, axis=1) for each in scans]
    targets = [s[(r > _RANGES[0]) & (r < _RANGES[1])] for s, r in zip(scans, ranges, strict=True)]
    ours, theirs = (
        np.vstack([apply(pose, scan[::20]) for pose, scan in zip(poses, scans, strict=True)])
        for poses in (group.poses.values(), truths)
    )
    best = fitted(TieProblem(ours, theirs, level=False, scale=False))
    print(f"The best rigid tie is {1000 * np.sqrt(best.squares / len(ours)):.1f} mm off")
    rows = []
    for slip in _SLIPS:
        named, errors = 0, []
        for _ in range(count // len(_SLIPS)):
            lines, stations = ["name,scan,x,y,z,east,north,height"], random.permutation(7)[:5]
            taken = [np.zeros(3)]
            for number, index in enumerate(stations):
                options = random.choice(targets[index], 10 if spread else 1)
                point = options[cdist(apply(truths[index], options), taken).min(axis=1).argmax()]
                taken.append(apply(truths[index], point))
                surveyed = apply(_MAP @ truths[index], point) + random.normal(0, _NOISE, 3)
                surveyed[random.integers(3)] += slip * (number == 0)
                lines.append(",".join(map(str, [f"T{number}", index, *point, *surveyed])))
            with TemporaryDirectory() as folder:
                Path(folder, "control.csv").write_text("\n".join(lines))
                tied = gs.georeference(group, Path(folder, "control.csv"))
            if tied:
                named += tied.rejected == ("T0",)
                misses = [
                    apply(pose, scans[i][::20]) - apply(_MAP @ truths[i], scans[i][::20])
                    for i, pose in tied.group.poses.items()
                ]
                errors.append(1000 * np.sqrt(np.square(np.vstack(misses)).sum(axis=1).mean()))
        quantiles = "{:.1f}, {:.1f}".format(*np.percentile(errors, (50, 90)))
        rows.append([slip, f"{named} / {len(errors)}", quantiles, np.sum(np.less(errors, 10))])
    print_table(["Slip, m", "Named / tied", "RMS error, mm: median, 90 %", "Within 1 cm"], rows)


@app.command()
def stations(data: Path, only: str = "facade,nclt,kitchen,hotel1,home1,lab") -> None:
    """Each scan's error against the first of its group, in its stated standard deviations."""
    rows = []
    for name in only.split(","):
        pile, ratios = site(data, name, shuffled=name != "nclt"), []
        with left_out(name):
            groups = gs.assemble(pile.surfaces).groups
        for group in groups:
            first, *others = group.poses
            for index in others:
                true, found = (
                    np.linalg.inv(pile.truths[first]) @ pile.truths[index],
                    group.poses[index],
                )
                samples = pile.surfaces[index].samples
                centre = np.average(samples.points, axis=0, weights=samples.areas)
                shift = np.linalg.norm(apply(true, centre) - apply(found, centre))
                turn = Rotation.from_matrix(true[:3, :3].T @ found[:3, :3]).magnitude()
                ratios.append(np.divide((shift, turn), group.uncertainties[index]))
        is_within = np.less(ratios, 3)
        counts = *is_within.sum(axis=0), is_within.all(axis=1).sum()
        rows.append([name, len(ratios), *counts, f"{np.median(ratios, axis=0)[0]:.2f}"])
    header = "Site", "Stations", "Position within 3", "Rotation", "Both"
    print_table([*header, "Position's error / deviation, median"], rows)


if __name__ == "__main__":
    app()

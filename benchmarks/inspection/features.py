"""The errors of checks, and whether their uncertainties hold, on scans whose truth is known.

Scans are points on a model's exact faces, with 0.01 mm of noise along the normals.
"""

import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import trimesh
import typer
from numpy.random import Generator
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.inspection.solids import ball, block, cone, made, meshed, rod, slot
from benchmarks.tables import print_table
from geoscale._types import Floats, Integers
from geoscale.inspection.model.faces import ModelFace
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.plans.applied import AppliedPlan
from geoscale.inspection.plans.plan import SIZES
from geoscale.surface.transforms import apply, from_parts, inverted
from geoscale.units import in_unit

#: The standard deviation of a point, in millimetres.
_NOISE = 0.01
#: The checks that a face fails if it is moved.
_PLACES = "position", "profile", "concentricity", "runout"
#: The datums of every position.
_FRAME = ["A", "B", "C"]

app = typer.Typer(add_completion=False)


def sampled(model: gs.Features, count: int, random: Generator) -> tuple[Floats, Floats, Integers]:
    """Points on the exact faces of a model, their normals, and their faces."""
    nominal = Nominal.of(model)
    mesh = trimesh.Trimesh(nominal.facets.vertices, nominal.facets.faces, process=False)
    points, facets = trimesh.sample.sample_surface(mesh, count, seed=random.integers(10**6))
    labels = nominal.faces.labels[facets]
    footings = nominal.footings(points, nominal.facets.normals[facets])
    places, normals = footings.places(points), footings.normals
    for label, shape in enumerate(nominal.faces.shapes):
        if shape is not None and (own := labels == label).any():
            heights, normals[own] = shape.offsets(points[own])
            places[own] = points[own] - heights[:, None] * normals[own]
    return places, normals, labels


def in_own_frame(
    points: Floats, normals: Floats, noise: float, random: Generator
) -> tuple[Floats, Floats]:
    """A noisy scan in a frame of its own, and its true pose."""
    pose = from_parts(Rotation.random(None, random).as_matrix(), random.normal(0, 100, 3))
    return apply(inverted(pose), points + random.normal(0, noise, (len(points), 1)) * normals), pose


def plate(thickness: float, errors: dict[str, Floats]) -> gs.Surface:
    """Each feature is off by its errors of x, y and size."""

    def at(name: str, x: float, y: float, z: float) -> Floats:
        return np.array([x + errors[name][0], y + errors[name][1], z])

    bodies = [block((0, 0, 0), (90, 60, thickness))]
    bodies += [rod(at("boss", 70, 42, 0), 16 + errors["boss"][2], thickness + 14)]
    bodies += [cone((45, 45, thickness), 16, 8 + errors["cone"][2], 10)]
    bodies += [ball(at("ball", 20, 45, thickness + 4), 12 + errors["ball"][2])]
    cuts = [rod(at("bore", 25, 20, -1), 10 + errors["bore"][2], thickness + 2)]
    cuts += [rod(at("hole", 8, 8, -1), 6 + errors["hole"][2], thickness + 2)]
    cuts += [slot(at("slot", 50, 15, -1), 25, 8 + errors["slot"][2], thickness + 2)]
    return meshed(made(bodies, cuts))


def _plan(thickness: float) -> dict[str, Any]:
    middle = thickness / 2
    features = {"A": [45, 30, 0], "B": [45, 0, middle], "C": [0, 30, middle]}
    features |= {"top": [45, 30, thickness], "bore": [30, 20, middle], "hole": [11, 8, middle]}
    features |= {
        "boss": [78, 42, thickness + 7],
        "slot": [60, 11, middle],
        "back": [45, 60, middle],
    }
    features |= {"ball": [20, 45, thickness + 10], "cone": [51, 45, thickness + 5]}
    sizes = {"bore": 10, "hole": 6, "boss": 16, "ball": 12}
    checks = [{"kind": "diameter", "of": k, "limits": [v - 0.1, v + 0.1]} for k, v in sizes.items()]
    checks += [
        {"kind": "position", "of": k, "datums": _FRAME, "within": 0.3} for k in [*sizes, "slot"]
    ]
    checks += [
        {"kind": "width", "of": "slot", "limits": [7.9, 8.1]},
        {"kind": "distance", "of": ["bore", "hole"], "limits": [20.7, 20.9]},
        {"kind": "angle", "of": "cone", "limits": [43, 44]},
        {"kind": "flatness", "of": "top", "within": 0.1},
        {"kind": "parallelism", "of": "top", "datums": ["A"], "within": 0.1},
        {"kind": "straightness", "of": "back", "within": 0.1},
        {"kind": "profile", "of": "back", "datums": _FRAME, "within": 0.1},
        {"kind": "roundness", "of": "boss", "within": 0.1},
        {"kind": "cylindricity", "of": "boss", "within": 0.1},
        {"kind": "perpendicularity", "of": "bore", "datums": ["A"], "within": 0.1},
    ]
    return {"unit": "mm", "features": features, "checks": checks}


def _faulty(
    thickness: float, count: int, random: Generator
) -> tuple[Floats, Floats, dict[str, float]]:
    """Points and normals of a plate that is off in every way, and the truth of each check."""
    errors = {
        k: random.normal(0, 0.06, 3) for k in ("bore", "hole", "boss", "slot", "ball", "cone")
    }
    points, normals, _ = sampled(gs.describe(plate(thickness, errors)), count, random)
    wave, bow, lobes = random.uniform(0, 0.1, 3) * (random.random(3) < 0.75)
    x, y, z = points.T.copy()
    is_top = (np.abs(z - thickness) < 1e-6) & (normals[:, 2] > 0.999)
    points[is_top, 2] += wave / 2 * np.cos(2 * np.pi * x[is_top] / 45)
    is_back = np.abs(y - 60) < 1e-6
    points[is_back, 1] += bow * np.sin(np.pi * x[is_back] / 90)
    arms = points[:, :2] - (70, 42) - errors["boss"][:2]
    is_boss = (np.hypot(*arms.T) < 8.5) & (np.abs(normals[:, 2]) < 0.01)
    points[is_boss] += (
        lobes / 2 * np.cos(3 * np.arctan2(*arms[is_boss].T))[:, None] * normals[is_boss]
    )
    sizes = {"bore": 10, "hole": 6, "boss": 16, "ball": 12}
    truth = {f"diameter of {k}": v + errors[k][2] for k, v in sizes.items()}
    truth |= {f"position of {k}": 2 * np.hypot(*errors[k][:2]) for k in sizes}
    between = np.add((17, 12), errors["bore"][:2] - errors["hole"][:2])
    return (
        points,
        normals,
        truth
        | {
            "position of slot": 2 * abs(errors["slot"][1]),
            "width of slot": 8 + errors["slot"][2],
            "distance of bore, hole": np.hypot(*between),
            "angle of cone": np.degrees(2 * np.arctan((8 - errors["cone"][2]) / 20)),
            "flatness of top": wave,
            "parallelism of top": wave,
            "straightness of back": bow,
            "profile of back": 2 * bow,
            "roundness of boss": lobes,
            "cylindricity of boss": lobes,
            "perpendicularity of bore": 0.0,
        },
    )


@app.command()
def accuracy(
    scans: Annotated[int, typer.Option(help="Of each thickness.")] = 15,
    points: int = 100_000,
    seed: int = 100,
) -> None:
    """A plate of 12 mm and one of 2 mm, with bores, a slot, a boss, a ball and a cone."""
    outcomes = defaultdict(list)
    for thickness in (12, 2):
        model = gs.describe(plate(thickness, defaultdict(lambda: np.zeros(3))))
        for number in range(scans):
            random = np.random.default_rng([seed, thickness, number])
            places, normals, truth = _faulty(thickness, points, random)
            scan, pose = in_own_frame(places, normals, _NOISE, random)
            for check in gs.inspect(scan, model, plan=_plan(thickness), initial=pose).checks:
                error = np.nan if check.actual is None else check.actual - truth[check.name]
                outcomes[check.kind].append((error, check.uncertainty or np.nan))
    rows = []
    for kind, own in [*outcomes.items(), ("all", np.vstack([*outcomes.values()]))]:
        errors, uncertainties = np.transpose(own)
        figures = np.sqrt(np.mean(errors**2)), np.abs(errors).max(), np.median(uncertainties)
        covered = np.mean(np.abs(errors) <= uncertainties)
        rows.append([kind, len(own), *(f"{each:.4f}" for each in figures), f"{covered:.0%}"])
    print_table(["Check", "Count", "RMS error", "Worst", "Uncertainty", "Truth within it"], rows)


def _changes(applied: AppliedPlan) -> list[tuple[str, ModelFace, float]]:
    """For each feature, a change of one face that is well beyond what its checks allow.

    No datum is moved, since that concerns every check that refers to it.
    """
    checks, changes = applied.plan.checks, {}
    names = {name for each in checks for datum in each.datums for name in datum.features}
    datums = {face for name in names for face in applied.faces[name]}
    for check in checks:
        face = applied.faces_of(check)[0]
        if check.kind == "diameter":
            changes["resized", face] = np.diff(check.limits)[0]
        is_placed = check.kind in _PLACES and check.datums and face not in datums
        if is_placed and (face.has_axis or check.kind != "runout"):
            amount = 1.5 * check.within
            if check.kind == "runout":
                # A circle runs out by twice its shift, and a short arc by less than that shift.
                amount /= np.ptp(face.offsets(face.samples)[1] @ _aside(face))
            changes["moved", face] = max(changes.get(("moved", face), 0), amount)
    return [(how, face, amount) for (how, face), amount in changes.items()]


def _aside(face: ModelFace) -> Floats:
    """The direction in which a face is moved."""
    return face.axis if face.kind == "plane" else np.linalg.svd(face.axis[None])[2][1]


@app.command()
def nist(data: Path, points: int = 400_000, only: str = "", changes: bool = True) -> None:
    """NIST's three AP242 parts: as they are drawn, and with one face moved or resized."""
    rows = []
    for path in sorted(data.glob(f"range/nist_step/nist_ctc_{only}*ap242.stp")):
        model, random = gs.describe(path), np.random.default_rng(0)
        places, normals, labels = sampled(model, points, random)
        noise = in_unit(f"{_NOISE} mm", model.surface.unit)
        scan = in_own_frame(places, normals, noise, random)[0]
        start = time.process_time()
        report = gs.inspect(scan, model)
        print(path.name, f"{time.process_time() - start:.1f} s", report, *report.checks, sep="\n  ")
        applied, right = AppliedPlan(report.plan, Nominal.of(model)), []
        for how, face, amount in _changes(applied) if changes else ():
            own, changed = labels == face.label, places.copy()
            changed[own] += amount * (normals[own] if how == "resized" else _aside(face))
            found = gs.inspect(in_own_frame(changed, normals, noise, random)[0], model).checks
            pairs = list(zip(report.plan.checks, found, strict=True))
            concerned = [each for wanted, each in pairs if face in applied.faces_of(wanted)]
            kinds = ("diameter",) if how == "resized" else _PLACES
            due = [each for each in concerned if each.kind in kinds]
            others = [each for each in found if each not in concerned]
            right.append(
                all(each.passed is False for each in due) and all(each.passed for each in others)
            )
            words = [f"{each.name} {each.verdict}" for each in found if not each.passed]
            print(
                f"  {how} by {amount:.3g}: {due[0]}",
                "" if right[-1] else "NOT RIGHT",
                words,
                flush=True,
            )
        zones = [each for each in report.checks if each.kind not in SIZES]
        measured = sum(each.actual is not None for each in zones)
        sizes = len(report.checks) - len(zones)
        rows.append(
            [
                path.stem[5:11],
                sizes,
                len(zones),
                measured,
                report.verdict,
                f"{sum(right)} / {len(right)}",
            ]
        )
    print_table(["Part", "Dimensions", "Tolerances", "Measured", "As drawn", "Changes right"], rows)


if __name__ == "__main__":
    app()

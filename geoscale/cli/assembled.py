"""What `geoscale assemble` prints and writes."""

import math
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from typer import Exit

import geoscale as gs
from geoscale.cli.aligned import format_of
from geoscale.cli.console import NO_ANSWER, progress, report
from geoscale.cli.georeference import control_facts, control_summary
from geoscale.units import length_text

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

#: Scans that all come in one of these formats go out in it too.
_SURVEYS = "points.las", "points.laz", "points.e57"
_MESHES = "mesh.ply", "mesh.glb"
_TRAJECTORIES = "trajectory.tum", "trajectory.log"
RESULTS = (
    "assembly.json",
    "assembly.png",
    "report.html",
    *(
        f"group_{'[0-9]' * digits}_{end}"
        for digits in range(1, 5)
        for end in ("points.ply", "poses.json", "poses.aln", *_MESHES, *_TRAJECTORIES, *_SURVEYS)
    ),
)
#: The groups in assembly.png. The report has them all.
_MOST_PICTURED = 6
_OF_LINKS = (
    *("source", "target", "overlap", "support", "reason", "residual", "settled_by"),
    *("uncertainty", "is_bridge", "weak"),
)


class Format(StrEnum):
    E57 = "e57"
    LAS = "las"
    LAZ = "laz"


def conclude(
    result: "gs.Assembly",
    folder: "Folder | None",
    as_json: bool,
    spacing: str | None = None,
    format: Format | None = None,
    tied: "gs.Georeference | None" = None,
) -> None:
    """Write and print an assembly. Exit with 1 if no two scans fit or the control is refused."""
    result = _delivered(result, tied)
    summary, facts = _summary(result), _facts(result)
    if tied is not None:
        summary += control_summary(tied)
        facts["control"] = control_facts(tied)
    if folder is not None:
        folder.write_json("assembly.json", facts)
        for number, group in enumerate(result.groups, 1):
            progress(f"writing the poses, the points and the mesh of group {number}")
            _write_poses(group, folder, f"group_{number}_")
            _write_points(group, spacing, format, folder, f"group_{number}_")
            summary += _write_mesh(group, folder, f"group_{number}_")
        _write_report(result, tied, folder)
        summary.append(folder.finish())
    report(summary, facts, as_json)
    if not result.groups or (tied is not None and not tied):
        raise Exit(NO_ANSWER)


def _delivered(result: "gs.Assembly", tied: "gs.Georeference | None") -> "gs.Assembly":
    """With each group on its map, and its links and loops in the unit of that."""
    from geoscale.surface.transforms import scale_of

    groups = [group.in_world() for group in result.groups]
    groups[: bool(tied)] = [tied.group] if tied else []
    factors = {
        index: scale_of(group.poses[index]) / scale_of(pose)
        for group, before in zip(groups, result.groups, strict=True)
        for index, pose in before.poses.items()
    }
    links = [
        link
        if link.residual is None or link.uncertainty is None
        else replace(
            link,
            residual=factors[link.source] * link.residual,
            uncertainty=factors[link.source] * link.uncertainty,
        )
        for link in result.links
    ]
    loops = [replace(e, misclosure=factors[e.scans[0]] * e.misclosure) for e in result.loops]
    return replace(result, groups=groups, links=links, loops=loops)


def _summary(result: "gs.Assembly") -> list[str]:
    from geoscale.assembly.groups import uncertainty_text, why_weak

    names = {index: scan.name or "" for index, scan in result._scans.items()}
    lines = [result.backdrop_note] if result.backdrop_note else []
    for number, group in enumerate(result.groups, 1):
        lines.append(f"group {number}: {len(group.poses)} scans")
        lines += [
            f"  {i:3} {names[i]}  residual {length_text(group.residuals[i], group.unit)}, "
            f"uncertainty {uncertainty_text(group, i)}"
            for i in group.poses
        ]
        if loops := [loop for loop in result.loops if loop.scans[0] in group.poses]:
            worst = length_text(max(loop.misclosure for loop in loops), group.unit)
            lines.append(f"  loops closed: {len(loops)}; the worst misclosure was {worst}")
        lines += [
            f"  weak link {link.source}–{link.target}: {why_weak(link, group.unit)}"
            for link in result.weak_links
            if link.source in group.poses
        ]
    return lines + [f"left out: {i} {names[i]}: {result.reasons[i]}" for i in result.unplaced]


def _facts(result: "gs.Assembly") -> dict[str, Any]:
    scans = [result._scans.get(index) for index in range(max(result._scans) + 1)]
    return {
        "format": "geoscale assembly",
        "version": 1,
        "scans": [None if scan is None else scan.name or "" for scan in scans],
        "groups": [
            [
                {
                    "scan": i,
                    "pose": pose.tolist(),
                    "unit": result._scans[i].unit,
                    "residual": group.residuals[i],
                    "uncertainty": group.uncertainties[i]._asdict(),
                }
                for i, pose in group.poses.items()
            ]
            for group in result.groups
        ],
        "frames": [
            {"unit": e.unit, "crs": e.crs, "up": None if e.up is None else e.up.tolist()}
            for e in result.groups
        ],
        "unplaced": [{"scan": index, "reason": result.reasons[index]} for index in result.unplaced],
        "links": [{key: getattr(link, key) for key in _OF_LINKS} for link in _all_links(result)],
        "loops": [vars(loop) for loop in result.loops],
        "backdrop": [
            {"scan": index, "points": int(mask.sum())} for index, mask in result.backdrop.items()
        ],
    }


def _all_links(result: "gs.Assembly") -> "list[gs.Link]":
    """Those of a group that was added to, and then those that were tried in this run."""
    tried = {(link.source, link.target) for link in result.links}
    held = [link for group in result.groups for link in group._links]
    return [link for link in held if (link.source, link.target) not in tried] + result.links


def _write_poses(group: "gs.Group", folder: "Folder", prefix: str) -> None:
    from geoscale.surface.transforms import scale_of

    names = [folder.relative(scan.name or "") for scan in group._scans]
    poses = dict(zip(names, group.poses.values(), strict=True))
    gs.write_poses(folder.file(f"{prefix}poses.json"), poses)
    if all(name.isprintable() and "#" not in name and name == name.strip() for name in poses):
        gs.write_poses(folder.file(f"{prefix}poses.aln"), poses)
    if all(math.isclose(scale_of(pose), 1, rel_tol=1e-6) for pose in poses.values()):
        for name in _TRAJECTORIES:
            gs.write_poses(folder.file(prefix + name), poses)


def _write_points(
    group: "gs.Group", spacing: str | None, format: Format | None, folder: "Folder", prefix: str
) -> None:
    cloud = group.surface() if spacing is None else group.surface().thinned(spacing)
    gs.write(folder.file(f"{prefix}points.ply"), cloud)
    own, *others = {
        f"points.{format}" if format else f"points{format_of(scan)}" for scan in group.scans()
    }
    if own in _SURVEYS and not others:
        # E57 keeps the scans apart, and so whole.
        stations = [replace(scan, faces=None) for scan in group.scans()]
        gs.write(folder.file(prefix + own), stations if own == "points.e57" else cloud)


def _write_mesh(group: "gs.Group", folder: "Folder", prefix: str) -> list[str]:
    """Returns what the user should be told of the files that cannot be written."""
    from geoscale.plot.assembly import stance_of

    notes, up = [], stance_of(group).up
    for name in _MESHES:
        path = folder.file(prefix + name)
        try:
            if path.suffix == ".glb":  # it has no place for a coordinate system
                gs.write(path, replace(group._mesh, crs=None), up=up)
            else:
                gs.write(path, group._mesh)
        except gs.InputError as error:
            notes.append(f"no {path.name}: {str(error).removeprefix(f'{path}: ')}")
    return notes


def _write_report(result: "gs.Assembly", tied: "gs.Georeference | None", folder: "Folder") -> None:
    from geoscale.plot.assembly import draw_groups
    from geoscale.plot.figures import save
    from geoscale.viewer.assembly import assembly_report

    progress("writing the report")
    gs.View(assembly_report(result, tied)).save(folder.file("report.html"))
    groups = result.groups[:_MOST_PICTURED]
    if pictured := {f"group {number}": group for number, group in enumerate(groups, 1)}:
        save(draw_groups(list(result._scans.values()), pictured), folder.file("assembly.png"))

"""The answer to what a pile of scans adds up to."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from geoscale._compiled import lazy
from geoscale._html import card, table
from geoscale._types import Booleans, Floats
from geoscale.assembly.links import Link
from geoscale.assembly.merging import merged_cells
from geoscale.assembly.relaxation import Loop
from geoscale.assembly.uncertainty import Uncertainty
from geoscale.features.described import Features
from geoscale.surface.merging import merged
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, scale_of
from geoscale.units import length_text, unit_after

if TYPE_CHECKING:
    import trimesh

#: A mesh shows nothing finer than this many times the scans' disagreement.
_PER_RESIDUAL = 3.0
#: Nor does it show anything finer than the group's extent over this.
_MOST_ACROSS = 400


@dataclass(frozen=True, eq=False, repr=False)
class Group:
    """Scans of one object or scene, in the frame of the lowest-numbered, or of a map once tied.

    Attributes
    ----------
    poses : {index in the pile: (4, 4)}
        Group from scan.
    residuals : {index in the pile: float}
        Each scan's RMS point-to-plane distance from those that it overlaps.
    uncertainties : {index in the pile: (position, rotation)}
        The standard deviations of each scan's centre, and of its rotation in radians, against the
        lowest-numbered scan; or against the map, for a group that was tied to control.
    world : (4, 4) or None
        World from group, if the scans came with poses or on a map that is not the group's frame.
    crs : str or None
        The coordinate system of that world or, without one, of the group's frame.
    unit : str or None
        Of all its lengths.
    up : (3,) or None
        In the group's frame, if it was tied to control.
    """

    poses: dict[int, Floats]
    residuals: dict[int, float]
    _features: list[Features] = field(default_factory=list)  #: of the scans, or of thinned copies
    _scans: list[Surface] = field(default_factory=list)
    uncertainties: dict[int, Uncertainty] = field(default_factory=dict)
    world: Floats | None = None
    crs: str | None = None
    unit: str | None = None
    up: Floats | None = None
    _links: list[Link] = field(default_factory=list)  #: that hold it together

    def in_world(self) -> "Group":
        """The same group in the frame that `world` leads to."""
        return self if self.world is None else transformed(self, self.world)

    def scans(self) -> list[Surface]:
        """The scans as they were given, but for any backdrop, each with its new `pose`.

        That leads to the group's `world` if it has one, and otherwise to its frame.
        """
        poses = self.in_world().poses.values()
        return [self._posed(scan, pose) for scan, pose in zip(self._scans, poses, strict=True)]

    def surface(self) -> Surface:
        """All the scans' points as one cloud, with their normals, fields and `station`.

        It is in the group's frame, and has `world` as its pose. `.thinned(spacing)` has fewer.
        """
        clouds = [
            replace(
                scan, faces=None, given_normals=_normals(scan, each), pose=pose, crs=None, unit=None
            )
            for scan, each, pose in zip(
                self._scans, self._features, self.poses.values(), strict=True
            )
        ]
        return self._in_frame(merged(clouds))

    def _posed(self, scan: Surface, pose: Floats | None) -> Surface:
        return replace(scan, pose=pose, crs=self.crs, up=None if self.crs else scan.up)

    def _in_frame(self, surface: Surface) -> Surface:
        """A surface in the group's frame, with what the group knows of that."""
        posed = self._posed(surface, self.world)
        return replace(posed, unit=self.unit, up=posed.up if self.up is None else self.up)

    def mesh(self) -> "trimesh.Trimesh":
        """A screened Poisson reconstruction: closed for an object, trimmed for an open scene.

        It is as fine as the scans' spacing and agreement allow, and has their colours.
        """
        return self._mesh.to_trimesh().copy()

    @lazy
    def _mesh(self) -> Surface:
        from geoscale.assembly.reconstruction import reconstruct

        pairs = list(zip(self._features, self.poses.values(), strict=True))
        sample_points = np.vstack(
            [apply(pose, each.sample_points(6, 150).points) for each, pose in pairs]
        )
        spacing = max(
            np.median([each.space.spacing * scale_of(pose) for each, pose in pairs]),
            _PER_RESIDUAL * np.median(list(self.residuals.values())),
            np.ptp(sample_points, axis=0).max() / _MOST_ACROSS,
        )
        poses = list(self.poses.values())
        cloud = merged_cells(self._features, poses, float(spacing), colored=True)
        return self._in_frame(reconstruct(cloud, float(spacing)))

    def __repr__(self) -> str:
        residual = length_text(float(np.median(list(self.residuals.values()))), self.unit)
        return f"<Group of {len(self.poses)} scans: residual {residual}>"

    def _repr_html_(self) -> str:
        names = list(map(name_of, self._scans))
        residuals = [length_text(self.residuals[index], self.unit) for index in self.poses]
        uncertainties = [uncertainty_text(self, index) for index in self.poses]
        rows = zip(self.poses, names, residuals, uncertainties, strict=True)
        header = "Scan", "File", "Residual", "Uncertainty"
        return card(f"Group of {len(self.poses)} scans", table(header, rows))


def transformed(group: Group, new_from_group: Floats) -> Group:
    """A group in another frame, from which no `world` leads on."""
    factor = scale_of(new_from_group)
    return replace(
        group,
        poses={index: new_from_group @ pose for index, pose in group.poses.items()},
        residuals={index: factor * each for index, each in group.residuals.items()},
        uncertainties={
            index: each._replace(position=factor * each.position)
            for index, each in group.uncertainties.items()
        },
        world=None,
        up=None if group.up is None else new_from_group[:3, :3] @ group.up / factor,
        unit=unit_after(group.unit, factor),
        _links=[
            replace(link, residual=factor * link.residual, uncertainty=factor * link.uncertainty)
            for link in group._links
            if link.residual is not None and link.uncertainty is not None
        ],
    )


def uncertainty_text(group: Group, index: int) -> str:
    """Of a scan's position and rotation; empty for a group that was put together by hand."""
    if index not in group.uncertainties:
        return ""
    position, rotation = group.uncertainties[index]
    return f"{length_text(position, group.unit, digits=2)}, {math.degrees(rotation):.2g}°"


def why_weak(link: Link, unit: str | None) -> str:
    uncertainty = length_text(link.uncertainty or 0.0, unit, digits=2)
    return f"uncertain by {uncertainty}" + ", and no loop checks it" * link.is_bridge


def name_of(scan: Surface) -> str:
    return scan.name or scan.kind


def _normals(scan: Surface, features: Features) -> Floats:
    """The normals of a scan's points, on the side on which it was matched."""
    matched = features.space.original.samples
    normals = matched.normals
    if scan is not features.surface:
        if scan.sensor is not None:
            return scan.normals
        normals = normals[KDTree(matched.points).query(scan.samples.points)[1]]
    is_turned = np.einsum("ij,ij->i", normals, scan.samples.normals) < 0
    return np.where(is_turned[scan.nearest_samples, None], -scan.normals, scan.normals)


@dataclass(frozen=True, eq=False, repr=False)
class Assembly:
    """The groups that a pile falls into, and the scans that fit none.

    Attributes
    ----------
    groups : list of Group
        Each has two scans or more. The largest comes first, but after one that was given as `onto`.
    reasons : {index in the pile: str}
        Why each scan that is in no group was left out.
    links : list of Link
        Every pair that was tried. Those without a `reason` hold the groups together.
    loops : list of Loop
        The loop that each of those links closes, if it closes one, with its misclosure.
    backdrop : {index in the pile: (n,) bool}
        For the frames of a turntable, the points that stay put. They are in no group.
    """

    groups: list[Group]
    reasons: dict[int, str]
    links: list[Link]
    loops: list[Loop] = field(default_factory=list)
    backdrop: dict[int, Booleans] = field(default_factory=dict)
    _scans: dict[int, Surface] = field(default_factory=dict)

    @property
    def unit(self) -> str | None:
        """That of the first group. Only with `scale=True` may the other groups have others."""
        return self.groups[0].unit if self.groups else None

    @property
    def unplaced(self) -> list[int]:
        """The indices of the scans that fit no other."""
        return sorted(self.reasons)

    @property
    def weak_links(self) -> list[Link]:
        """The links that are used but `weak`, the most uncertain first."""
        weak = [link for link in self.links if link.weak]
        return sorted(weak, key=lambda link: -(link.uncertainty or 0.0))

    @property
    def backdrop_note(self) -> str | None:
        """A sentence on what was set aside, if anything was."""
        if not self.backdrop:
            return None
        share = np.mean([mask.mean() for mask in self.backdrop.values()])
        return (
            f"{len(self.backdrop)} scans are frames of a turntable. The {share:.0%} of their "
            "points that stay put were set aside, and the poses are those of what moves."
        )

    def __repr__(self) -> str:
        sizes = [len(group.poses) for group in self.groups]
        note = f", backdrop set aside in {len(self.backdrop)}" * bool(self.backdrop)
        if weak := len(self.weak_links):
            note += f", {weak} weak link{'s' * (weak > 1)}"
        return f"<Assembly: groups of {sizes} scans, unplaced {self.unplaced}{note}>"

    def _repr_html_(self) -> str:
        groups = [
            (
                number,
                ", ".join(map(str, group.poses)),
                length_text(max(group.residuals.values()), group.unit),
            )
            for number, group in enumerate(self.groups, 1)
        ]
        left = [(i, name_of(self._scans[i]), self.reasons[i]) for i in self.unplaced]
        weak = [
            (f"{link.source}–{link.target}", why_weak(link, self.unit)) for link in self.weak_links
        ]
        return card(
            f"Assembly of {len(self._scans)} scans"
            + ", without their backdrop" * bool(self.backdrop),
            groups and table(("Group", "Scans", "Worst residual"), groups),
            weak and table(("Weak link", "Why"), weak),
            left and table(("Left out", "File", "Why"), left),
        )

"""The first group in a folder that `geoscale assemble` wrote, for `--onto`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from geoscale.assembly.groups import Group
from geoscale.assembly.links import Link
from geoscale.assembly.preparation import matched_features
from geoscale.assembly.uncertainty import Uncertainty
from geoscale.cli.files import Inputs
from geoscale.errors import InputError
from geoscale.io.poses import read_poses
from geoscale.io.storage import blamed_on_format, naming, read_text
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import inverted

#: What version 0.1.0 wrote lacks these.
_LATER = "residual", "settled_by", "uncertainty", "is_bridge", "weak"


def read_delivered(folder: Path, inputs: Inputs, output: Path | None) -> Group:
    """Its scans are read again from their files, as the new ones are."""
    path = folder / "assembly.json"
    with naming(path), blamed_on_format("assembly", KeyError, TypeError, IndexError):
        facts = json.loads(read_text(path))
        if facts["format"] != "geoscale assembly" or not facts["groups"]:
            raise InputError("it holds no group to add scans to")
        if facts["version"] != 1:
            raise InputError("it was written by a later version of geoscale")
        if facts.get("backdrop"):
            raise InputError("it is of a turntable's frames; assemble all of them at once")
        entries = {int(each["scan"]): each for each in facts["groups"][0]}
        frame = facts.get("frames", [{}])[0]
        residuals = {index: float(each["residual"]) for index, each in entries.items()}
        # Version 0.1.0 gave no uncertainties.
        uncertainties = {
            index: Uncertainty(**each.get("uncertainty", {"position": 0.0, "rotation": 0.0}))
            for index, each in entries.items()
        }
        used = [e for e in facts["links"] if not e["reason"] and e["source"] in entries]
    if len(facts["groups"]) > 1 and output is not None and output.resolve() == folder.resolve():
        raise InputError(f"the other groups in {folder} would be lost; choose another -o")
    named = read_poses(folder / "group_1_poses.json")
    if len(named) != len(entries):
        raise InputError(f"{folder}: group_1_poses.json and assembly.json differ in their scans")
    poses = dict(zip(entries, named.values(), strict=True))
    scans = [
        _scan(folder / name, inputs, entry.get("unit"))
        for name, entry in zip(named, entries.values(), strict=True)
    ]
    links = [
        Link(
            each["source"],
            each["target"],
            inverted(poses[each["target"]]) @ poses[each["source"]],
            each["overlap"],
            each["support"],
            **{key: each[key] for key in _LATER if key in each},
        )
        for each in used
    ]
    group = Group(poses, residuals, matched_features(scans), scans, uncertainties, _links=links)
    if not frame:  # an earlier release kept the first scan's frame
        first = scans[0]
        world = first.pose if first.crs else None
        return replace(group, world=world, crs=first.crs, unit=first.unit)
    up = None if frame["up"] is None else np.array(frame["up"], float)
    return replace(group, crs=frame["crs"], unit=frame["unit"], up=up)


def _scan(path: Path, inputs: Inputs, unit: str | None) -> Surface:
    masks = inputs.masks if inputs.masks and len(inputs.masks) == 1 else None
    units = None if unit is None else [unit]
    return replace(inputs, paths=[path.resolve()], masks=masks, units=units).read_one(0)

"""Poses in order, as the tools of TUM RGB-D, KITTI, EuRoC, COLMAP and Open3D keep them."""

import re
from pathlib import PurePath

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.matrices import number_rows
from geoscale.io.pose_tables import read_pose_table
from geoscale.surface.transforms import as_rigid, from_parts, inverted

Poses = dict[str, Floats]
Pairs = list[tuple[str, ArrayLike]]

#: The numbers on each line of Open3D's log, for one pose.
_LOG_WIDTHS = [3, 4, 4, 4, 4]
#: A comment that gives the order without naming each column: "quaternion (w, x, y, z)", "wxyz".
_W_FIRST = re.compile(r"\b(?:q_?)?w\W{0,3}(?:q_?)?x\W{0,3}(?:q_?)?y|(?:scalar|w)[ -]first", re.I)
#: It is sought among so many of a file's first letters.
_PREAMBLE = 4096


def line_of(numbers: Floats) -> str:
    return " ".join(map(repr, numbers.tolist())) + "\n"


def _rigid(poses: Poses) -> list[Floats]:
    return [
        as_rigid(pose, f"in a trajectory, the pose of {name!r}") for name, pose in poses.items()
    ]


def to_tum(poses: Poses) -> str:
    """`time tx ty tz qx qy qz qw`. The time is the number that the scan's file is named after."""
    names = [PurePath(name).name for name in poses]
    found = [re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)(?:\.[A-Za-z]\w*)*", name) for name in names]
    times = [each[1] for each in found if each]
    if len(set(map(float, times))) < len(poses):
        times = list(map(str, range(len(poses))))
    return "".join(
        f"{time} {line_of(np.r_[pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat()])}"
        for time, pose in zip(times, _rigid(poses), strict=True)
    )


def to_kitti(poses: Poses) -> str:
    return "".join(line_of(pose[:3].ravel()) for pose in _rigid(poses))


def to_log(poses: Poses) -> str:
    """Open3D's: two numbers of the frame and the count so far, then its matrix."""
    return "".join(
        f"{index} {index} {index + 1}\n{''.join(map(line_of, pose))}"
        for index, pose in enumerate(_rigid(poses))
    )


def from_trajectory(text: str) -> Pairs:
    """Any of them, known by its header or by the numbers on its lines; or no poses, if it is none.

    Poses are named by their times or images, or else by their places from 0.
    """
    if re.search(r"^#\s*IMAGE_ID, QW, QX", text, re.MULTILINE):
        return _from_colmap(text)
    if (titled := read_pose_table(text)) is not None:
        return list(zip(titled.names, _poses(titled.quaternions, titled.positions), strict=True))
    rows = number_rows(text)
    widths = list(map(len, rows))
    if set(widths) == {8}:
        table = np.array(rows, float)
        order = [5, 6, 7, 4] if _W_FIRST.search(text[:_PREAMBLE]) else [4, 5, 6, 7]
        poses = _poses(table[:, order], table[:, 1:4])
        return [(row[0], pose) for row, pose in zip(rows, poses, strict=True)]
    if set(widths) == {12}:
        matrices = [[row[:4], row[4:8], row[8:], ["0", "0", "0", "1"]] for row in rows]
    elif widths == _LOG_WIDTHS * (len(rows) // 5):
        _check_not_pairs(rows[::5])
        matrices = [rows[at + 1 : at + 5] for at in range(0, len(rows), 5)]
    else:
        matrices = []
    return [(str(index), matrix) for index, matrix in enumerate(matrices)]


def _poses(quaternions: Floats, positions: Floats) -> list[Floats]:
    """From quaternions whose w is last."""
    with np.errstate(over="ignore"):
        if not (np.abs(np.linalg.norm(quaternions, axis=1) - 1) <= 0.01).all():
            raise InputError("the rotation on a line is not a unit quaternion")
    return list(map(from_parts, Rotation.from_quat(quaternions).as_matrix(), positions))


def _check_not_pairs(starts: list[list[str]]) -> None:
    """A trajectory's entry starts with its frame's number twice, and a pair's with two numbers."""
    for first, second, _ in starts:
        if float(first) != float(second):
            raise InputError(
                f"it is a log of pairs, not a trajectory: it holds the pose of {second[:20]} "
                f"against {first[:20]}"
            )


def _from_colmap(text: str) -> Pairs:
    """Each image has a line `id qw qx qy qz tx ty tz camera name`, which is camera from world.

    The line after it lists its points, and may be empty.
    """
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    rows = [words for line in lines[::2] if (words := line.strip().split(maxsplit=9))]
    if not rows or any(len(words) != 10 for words in rows):
        raise InputError("an image's line does not have COLMAP's ten fields")
    table = np.array([words[1:8] for words in rows], float)
    poses = _poses(table[:, [1, 2, 3, 0]], table[:, 4:])
    return [(words[9], inverted(pose)) for words, pose in zip(rows, poses, strict=True)]

"""Named poses as JSON, 4×4 text, MeshLab's `.aln`, Stanford's `.conf` and trajectories."""

import csv
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.matrices import read_matrix
from geoscale.io.storage import blamed_on_format, naming, read_text, replacing, stem_of, suffix_of
from geoscale.io.trajectories import (
    Pairs,
    Poses,
    from_trajectory,
    line_of,
    to_kitti,
    to_log,
    to_tum,
)
from geoscale.surface.checks import as_finite
from geoscale.surface.transforms import as_rigid, as_similarity, from_parts

#: What a file of ours calls its format.
_FORMAT = "geoscale poses"
#: The version that is written and read.
_VERSION = 1


def read_poses(path: AnyPath) -> Poses:
    """World-from-scan transforms (4, 4) by the scans' names, in the file's order.

    A file that is not `.json`, `.aln` or `.conf` holds a trajectory of TUM's, KITTI's or Open3D's,
    COLMAP's images or a table with a header, whose poses are named by time, image or number;
    or one matrix, and lends it its name.

    Examples
    --------
    >>> import numpy as np
    >>> import geoscale as gs
    >>> np.savetxt("pose.txt", np.eye(4))
    >>> {name: pose.shape for name, pose in gs.read_poses("pose.txt").items()}
    {'pose': (4, 4)}
    """
    file = Path(path)
    with naming(file):
        suffix = suffix_of(file)
        parse = {".json": _from_json, ".aln": _from_aln, ".conf": _from_conf}.get(suffix)
        with blamed_on_format(f"{suffix} poses", RecursionError, csv.Error):
            pairs = (parse or from_trajectory)(read_text(file))
        if parse is None and len(pairs) < 2 and suffix not in (".tum", ".kitti", ".log"):
            pairs = [(stem_of(file), pairs[0][1] if pairs else _one_matrix(file))]
        if not pairs or len(dict(pairs)) < len(pairs):
            raise InputError("it names a scan twice" if pairs else "it holds no whole poses")
        return {name: as_similarity(pose, f"the pose of {name[:80]!r}") for name, pose in pairs}


def _one_matrix(path: Path) -> ArrayLike:
    matrix = read_matrix(path, [(4, 4), (3, 4)])
    return np.vstack([matrix, np.eye(4)[len(matrix) :]])


def write_poses(
    path: AnyPath, poses: Mapping[str, ArrayLike], *, format: str | None = None
) -> None:
    """Write world-from-scan transforms (4, 4) as `.json`, `.aln`, `.conf` or, if one, `.txt`.

    For MeshLab and Stanford's tools, a name is the path of the scan from the file's folder.
    `.tum`, `.kitti` and Open3D's `.log` are trajectories, which keep the order and not the names.
    `format` is one of these suffixes, for a file with another: `format="kitti"` for `00.txt`.

    Parameters
    ----------
    path : str or Path
    poses : {name: (4, 4)}
        Translations are in the scans' units.
    format : str, optional

    Examples
    --------
    >>> import numpy as np
    >>> import geoscale as gs
    >>> gs.write_poses("site.aln", {"a.ply": np.eye(4), "b.ply": np.eye(4)})
    >>> list(gs.read_poses("site.aln"))
    ['a.ply', 'b.ply']
    """
    suffix = (Path(path).suffix if format is None else f".{format.lstrip('.')}").lower()
    if suffix not in WRITERS:
        raise InputError(f"{path}: poses are written as {', '.join(WRITERS)}")
    checked = {name: as_similarity(pose, f"the pose of {name!r}") for name, pose in poses.items()}
    text = WRITERS[suffix](checked)
    with replacing(path) as stream:
        stream.write(text.encode(errors="surrogateescape"))


def _to_json(poses: Poses) -> str:
    named = {name: pose.tolist() for name, pose in poses.items()}
    return json.dumps({"format": _FORMAT, "version": _VERSION, "poses": named}, indent=2) + "\n"


def _from_json(text: str) -> Pairs:
    match json.loads(text):
        case {"format": name, "version": version, "poses": dict(poses)} if name == _FORMAT:
            if version != _VERSION:
                raise InputError("it was written by a later version of geoscale")
            return list(poses.items())
    raise InputError(f"it is not in the format {_FORMAT!r}")


def _to_text(poses: Poses) -> str:
    if len(poses) != 1:
        raise InputError(
            f"a .txt file holds one pose, not {len(poses)}; write .json, .tum or .kitti"
        )
    return "".join(map(line_of, *poses.values()))


def _to_aln(poses: Poses) -> str:
    for name in poses:
        if not name.isprintable() or name != name.strip() or name[:1] in ("", "#"):
            raise InputError(f"an .aln file cannot hold the name {name!r}")
    blocks = [f"{name}\n#\n{_to_text({name: pose})}" for name, pose in poses.items()]
    return f"{len(poses)}\n{''.join(blocks)}0\n"


def _from_aln(text: str) -> Pairs:
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
    count = int("".join(lines[:1]))
    if len(lines) < 1 + 5 * count:
        raise InputError(f"it is truncated: it promises {count:,} poses")
    return [
        (lines[at], [line.split() for line in lines[at + 1 : at + 5]])
        for at in range(1, 1 + 5 * count, 5)
    ]


def _to_conf(poses: Poses) -> str:
    """`bmesh file t q`, where world = R(q)ᵀ p + t."""
    lines = []
    for name, pose in poses.items():
        if not name.isprintable() or len(name.split()) != 1:
            raise InputError(f"a .conf file cannot hold the name {name!r}")
        turn = Rotation.from_matrix(
            as_rigid(pose, f"in a .conf file, the pose of {name!r}")[:3, :3].T
        )
        lines.append(f"bmesh {name} {line_of(np.r_[pose[:3, 3], turn.as_quat()])}")
    return "".join(lines)


def _from_conf(text: str) -> Pairs:
    pairs: Pairs = []
    for number, words in enumerate(map(str.split, text.splitlines()), 1):
        if words[:1] in (["bmesh"], ["mesh"]):
            values = as_finite(words[2:], f"the pose on line {number}", (7,))
            pairs.append(
                (words[1], from_parts(Rotation.from_quat(values[3:]).as_matrix().T, values[:3]))
            )
    return pairs


WRITERS = {
    ".json": _to_json,
    ".aln": _to_aln,
    ".conf": _to_conf,
    ".txt": _to_text,
    ".tum": to_tum,
    ".kitti": to_kitti,
    ".log": to_log,
}

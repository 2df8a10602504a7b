"""The space of shapes on ModelNet10's test models, and the things in NYU's labelled frames."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import typer
from scipy.ndimage import gaussian_filter, label
from scipy.sparse.linalg import svds

import geoscale as gs
from benchmarks.scene.plans import labelled_layouts
from benchmarks.tables import print_table
from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.shape.networks import CODE, KINDS
from geoscale.training.things.models import mesh_of, modelnet
from geoscale.training.things.views import model_picture, model_view

#: NYU's label of each piece that counts, and the kinds that are right for it.
PIECES = {1: ("bed",), 4: ("chair",), 9: ("sofa",), 10: ("table", "desk")}
#: The deviation of a depth, over a model's longest side. It is half a voxel.
_NOISE = 1 / 64

app = typer.Typer(add_completion=False)


def average_precision(scores: Floats, truth: Booleans) -> float:
    """Voxels with equal scores are taken together."""
    order = np.argsort(-scores.ravel())
    ends = np.append(np.flatnonzero(np.diff(scores.ravel()[order])), order.size - 1)
    found = np.cumsum(truth.ravel()[order])[ends]
    return float(np.diff(found, prepend=0) @ (found / (ends + 1)) / found[-1])


def _row(name: str, scores: Floats, truth: Booleans, is_right: Booleans | None = None) -> list:
    each = np.mean(list(map(average_precision, scores, truth)))
    kinds = "" if is_right is None else f"{np.mean(is_right):.1%}"
    return [name, f"{each:.3f}", f"{average_precision(scores, truth):.3f}", kinds]


@app.command()
def space(data: Path, step: int = 1, pictures: bool = True, peers: bool = True) -> None:
    """Each test model rebuilt from its voxels, from a depth view, and from a picture.

    The nearest training shape is the one whose code is nearest to the predicted code; and for a
    depth view also the one that holds the most seen voxels and the fewest empty ones.
    """
    path, shapes = data / "range/modelnet10_32.npz", gs.scene.shape_space()
    known, known_kinds = modelnet(path, "train")
    truth, kinds = (each[::step] for each in modelnet(path, "test"))
    random, meshes, names = np.random.default_rng(1000), list(map(mesh_of, truth)), np.array(KINDS)
    seen, empty = np.moveaxis([model_view(each, 1 / 3, _NOISE, random) for each in meshes], -1, 0)
    codes = {"Voxels": shapes.encode(truth), "A depth view": shapes.from_depth(seen, empty)}
    if pictures:
        drawn = (model_picture(each, random) for each in meshes)
        codes["A picture"] = np.array([shapes.from_photo(*each) for each in drawn])
    rows = [
        _row(name, shapes.decode(own), truth, shapes.kind(own) == names[kinds])
        for name, own in codes.items()
    ]
    if peers:
        flat, library = known.reshape(len(known), -1).astype(np.float32), shapes.encode(known)
        signed = (2.0 * seen - empty).reshape(len(seen), -1)
        nearest = {
            "A depth view: best fitting shape": (signed.astype(np.float32) @ flat.T).argmax(1)
        }
        for name, own in list(codes.items())[1:]:
            gaps = np.square(library).sum(axis=1) - 2 * own @ library.T
            nearest[f"{name}: nearest shape by code"] = gaps.argmin(axis=1)
        for name, own in nearest.items():
            # Blurred, so that its voxels have an order. That serves it better.
            blurred = gaussian_filter(known[own].astype(np.float32), (0, 0.8, 0.8, 0.8))
            rows.append(_row(name, blurred, truth, known_kinds[own] == kinds))
        flat -= (mean := flat.mean(axis=0))
        axes = svds(flat, CODE, random_state=0)[2]
        rebuilt = (truth.reshape(len(truth), -1) - mean) @ axes.T @ axes + mean
        rows.append(_row("Voxels: PCA", rebuilt, truth))
    print(f"{len(truth)} models")
    print_table(["From", "Mean AP of a model", "AP of all voxels", "Kind"], rows)


def pieces_in(labels: Integers) -> Iterator[tuple[int, Booleans]]:
    """For labels with 0 where there is no depth: each connected region of 3,000 pixels."""
    for number in PIECES:
        regions = label(labels == number, np.ones((3, 3)))[0]
        for region in np.flatnonzero(np.bincount(regions.ravel())[1:] >= 3000) + 1:
            yield number, regions == region


def tally(labels: Integers, scan: gs.Surface, boxes: Iterable) -> Counter:
    """A box is a piece's own if each has more than half of the other's labelled pixels."""
    own_labels, counts = labels.flat[scan.indices], Counter()
    labels = np.where(scan.grid >= 0, labels, 0)
    points = [(box, box.indices[own_labels[box.indices] > 0]) for box in boxes]
    for number, region in pieces_in(labels):
        is_piece = region.flat[scan.indices]
        counts[number, "pieces"] += 1
        for box, own in points:
            if 2 * is_piece[own].sum() > max(is_piece.sum(), len(own)):
                counts[number, "own"] += 1
                counts[number, "right"] += getattr(box, "kind", None) in PIECES[number]
                counts[number, "trusted"] += bool(box)
    for box, own in points:
        for number, kinds in PIECES.items():
            if getattr(box, "kind", None) in kinds and len(own) >= 3000:
                counts[number, "named"] += 1
                counts[number, "truly"] += np.mean(own_labels[own] == number) > 0.5
    return counts


def print_tallies(tallies: dict[str, Counter]) -> None:
    def share(counts: Counter, part: str, whole: str, numbers: Iterable[int] = PIECES) -> str:
        some, total = (sum(counts[k, name] for k in numbers) for name in (part, whole))
        return f"{some / max(total, 1):.0%} of {total}"

    rows = [
        [
            name,
            *(share(counts, part, "pieces") for part in ("own", "right")),
            *(share(counts, "right", "pieces", [k]) for k in PIECES),
            share(counts, "truly", "named"),
        ]
        for name, counts in tallies.items()
    ]
    kinds = [each[0] for each in PIECES.values()]
    print_table(["From", "Own box", "And right kind", *kinds, "Boxes so named that are"], rows)


@app.command()
def frames(data: Path) -> None:
    """The beds, chairs, sofas and tables of NYU's labelled frames."""
    tallies = {"Depth and photograph": Counter(), "Depth": Counter()}
    for scan, labels, rooms in labelled_layouts(data):
        for counts, room in zip(tallies.values(), rooms, strict=True):
            counts += tally(labels, scan, gs.scene.boxes(room))
    print_tallies(tallies)


if __name__ == "__main__":
    app()

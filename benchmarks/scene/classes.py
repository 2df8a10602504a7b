"""The classes in NYU's labelled frames, each from a head that was not fitted to it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer

import geoscale as gs
from benchmarks.tables import print_table
from geoscale.io.images import read_image
from geoscale.scene.semantics.cues import resampled
from geoscale.scene.semantics.pixels import classes_from
from geoscale.scene.semantics.scores import NAMES, SURFACES, chances_of
from geoscale.training.classes import LabelledView, labelled_views, train_classes
from geoscale.training.rooms import CROP

_FOLDS = 4

app = typer.Typer(add_completion=False)


def held_out(
    views: list[LabelledView],
) -> Iterator[tuple[LabelledView, "gs.scene.Classes", "gs.scene.Classes"]]:
    """Each whole frame, and its classes with its depth and without.

    The folds are parted at gaps in the frames' numbers, so that no room is in two.
    """
    numbers = np.array([int(view.frame[-5:]) for view in views])
    runs = np.cumsum(np.diff(numbers, prepend=numbers[0]) > 15)
    for fold in range(_FOLDS):
        is_held = runs % _FOLDS == fold
        with tempfile.TemporaryDirectory() as folder:
            head = Path(folder, "head.npz")
            train_classes([views[k] for k in np.flatnonzero(~is_held)], head)
            for view in (views[k] for k in np.flatnonzero(is_held)[::2]):
                colours = view.inputs.pixels * (np.arange(view.inputs.pixels.shape[2]) < 3)
                both, alone = (
                    classes_from(chances_of(inputs, head), (480, 640))
                    for inputs in (view.inputs, view.inputs._replace(pixels=colours))
                )
                yield view, both, alone


def report(nyu: Path, found: Iterator) -> None:
    confusions, hidden = np.zeros((2, len(NAMES), len(NAMES))), np.zeros((2, 2))
    for view, *results in found:
        true = read_image(nyu / f"classes/{view.frame[-5:]}.png")[CROP]
        is_hidden = (view.behind >= 0) & ~np.isin(view.labels, SURFACES)
        for number, result in enumerate(results):
            np.add.at(confusions[number], (true, result.labels[CROP]), 1)
            agrees = resampled(result.behind, view.behind.shape) == np.take(SURFACES, view.behind)
            hidden[number] += agrees[is_hidden].sum(), is_hidden.sum()
    rows = []
    for name, counts, (same, total) in zip(
        ("Photograph and depth", "Photograph"), confusions[:, 1:, 1:], hidden, strict=True
    ):
        right = counts.diagonal()
        unions = counts.sum(axis=0) + counts.sum(axis=1) - right
        shares = right.sum() / counts.sum(), np.mean(right / unions), same / total
        rows.append([name, *(f"{each:.1%}" for each in shares)])
    print_table(["From", "Pixels right", "Mean IoU", "Hidden surface as in the layout"], rows)


@app.command()
def main(data: Path, bfloat16: bool = False) -> None:
    nyu = data / "normals/nyuv2"
    report(nyu, held_out(list(labelled_views(nyu, bfloat16=bfloat16))))


if __name__ == "__main__":
    app()

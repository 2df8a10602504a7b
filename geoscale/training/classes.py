"""Trains the head of `scene.classes` on the labelled frames of NYU Depth V2.

Each frame is shown whole, and also cropped and mirrored. What lies behind the furniture is
model-labelled: it is the frame's layout, where that agrees with people's labels.
"""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from geoscale._types import Integers
from geoscale.io.images import read_image
from geoscale.io.photos import read_photo
from geoscale.scene.layouts.room import Layout, layout
from geoscale.scene.layouts.scanned import scanned_room
from geoscale.scene.layouts.shell import CEILING, FLOOR, NOTHING
from geoscale.scene.semantics.cues import resampled
from geoscale.scene.semantics.network import ClassHead
from geoscale.scene.semantics.scores import NAMES, SURFACES, HeadInputs, head_inputs, token_places
from geoscale.surface.surface import Surface
from geoscale.training.rooms import CAMERA, CROP, nyu_depth, nyu_scan

_log = logging.getLogger(__name__)

#: The passes over all views.
_EPOCHS = 10
#: The pixels of a view that one step learns from.
_PIXELS = 1000
#: The greatest learning rate.
_RATE = 1.5e-3
#: AdamW's weight decay.
_DECAY = 0.2
#: The share of the steps in which the depth is withheld, so that a photograph alone will do.
_WITHOUT_DEPTH = 0.3
#: The weight of what lies behind, against that of the classes.
_BEHIND = 0.5
#: A layout labels what is hidden if it agrees with this share of the floor, wall and ceiling.
_AGREEING = 0.9
#: The target of a pixel that has none.
_UNKNOWN = -1


class LabelledView(NamedTuple):
    frame: str
    inputs: HeadInputs
    labels: Integers  #: at the head's pixels; 0 for none
    behind: Integers  #: the number among `SURFACES`, or −1


def labelled_views(nyu: Path, *, bfloat16: bool = False) -> Iterator[LabelledView]:
    """Two for each labelled frame: the whole, and then its mirrored crop."""
    for path in sorted((nyu / "classes").glob("*.png")):
        frame, labels = f"test/{path.stem}", read_image(path).astype(np.int8)
        photo, room = read_photo(nyu / f"{frame}.jpg"), layout(nyu_scan(nyu, frame))
        maps = np.dstack([labels, hidden_surfaces(room, labels)])
        depth, camera = nyu_depth(nyu, frame)[CROP][:, ::-1], CAMERA.copy()
        camera[:2, 2] = CROP[1].stop - 1 - CAMERA[0, 2], CAMERA[1, 2] - CROP[0].start
        mirrored = scanned_room(Surface.from_depth(depth, camera), None)
        for picture, scanned, own in (
            (photo, room.shell.scanned, maps),
            (photo[CROP][:, ::-1], mirrored, maps[CROP][:, ::-1]),
        ):
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                inputs = HeadInputs(*(each.astype("f2") for each in head_inputs(picture, scanned)))
            small = resampled(own, inputs.pixels.shape[:2])
            yield LabelledView(frame, inputs, small[..., 0], small[..., 1])


def hidden_surfaces(room: Layout, labels: Integers) -> Integers:
    """(rows, cols) the number among `SURFACES` of what is behind each pixel, or −1."""
    seen = np.select([labels == each for each in SURFACES], range(len(SURFACES)), _UNKNOWN)
    seen[np.isin(labels, [NAMES.index("window"), NAMES.index("picture")])] = 1
    if not room or room.labels is None:
        return seen.astype(np.int8)
    found = np.select(
        [room.labels == each for each in (NOTHING, FLOOR, CEILING)], [_UNKNOWN, 0, 2], 1
    )
    if room.floor is None or np.mean((found == seen)[seen != _UNKNOWN]) < _AGREEING:
        return seen.astype(np.int8)
    return np.where(seen == _UNKNOWN, found, seen).astype(np.int8)


def train_classes(views: Sequence[LabelledView], output: Path) -> None:
    torch.manual_seed(0)
    head, random = ClassHead(), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(head.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _RATE, _EPOCHS * len(views), pct_start=0.1
    )
    means = [view.inputs.means for view in views]
    labelled = [np.argwhere(view.labels > 0).astype(np.int16) for view in views]
    for epoch in range(_EPOCHS):
        losses = []
        for number in random.permutation(len(views)):
            view, places = views[number], random.choice(labelled[number], _PIXELS)
            at, kept = tuple(places.T), np.ones(view.inputs.pixels.shape[2], np.float32)
            kept[3:] = random.random() > _WITHOUT_DEPTH
            arrays = means[number] * kept, view.inputs.pixels[at] * kept, token_places(places)
            scores = head(*(torch.from_numpy(a).float() for a in (view.inputs.tokens, *arrays)))
            classes, behind = scores.split(len(NAMES) - 1, dim=1)
            loss = _loss(classes, view.labels[at] - 1) + _BEHIND * _loss(behind, view.behind[at])
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(head.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        _log.info("epoch %d: loss %.3f", epoch + 1, np.mean(losses))
    arrays_by_name = {name: each.half().numpy() for name, each in head.state_dict().items()}
    np.savez_compressed(output, allow_pickle=False, **arrays_by_name)


def _loss(scores: torch.Tensor, targets: Integers) -> torch.Tensor:
    wanted = torch.from_numpy(targets).long()
    total = functional.cross_entropy(scores, wanted, ignore_index=_UNKNOWN, reduction="sum")
    return total / len(targets)

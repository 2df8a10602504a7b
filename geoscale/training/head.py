"""Training the head of `normals.Learned`: the global network, and then the fusion on top of it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geoscale.io.storage import replacing
from geoscale.normals.framing import room_crop
from geoscale.normals.learned import BASE, Backbone, load_backbone, load_head
from geoscale.normals.network import Head, resized, tokens_of
from geoscale.training.figurines import figurine
from geoscale.training.lenses import through_long_lens, through_wide_lens
from geoscale.training.reliefs import relief
from geoscale.training.rooms import Labelled, rooms

_log = logging.getLogger(__name__)

#: The pictures of figurines.
_FIGURINES = 1080
#: The pictures of reliefs on black.
_PLAQUES = 230
#: The pictures that a relief fills.
_RELIEFS = 140
#: The pictures of made-up rooms through wide lenses.
_WIDE_LENSES = 50
#: One frame in so many is also seen through a long lens.
_LONG_LENS_STEP = 8
#: Rooms are learned on fewer tokens than they are predicted on, which halves the time.
_TOKENS = 690
#: The last pictures of each kind, one in so many, only show how training goes.
_WATCHED = 26
#: The epochs of the global network.
_EPOCHS = 12
#: The pictures of one of its steps.
_BATCH = 4
#: The steps of the fusion.
_FUSION_STEPS = 1200
#: The crops of one of those.
_FUSION_BATCH = 8
#: The side of a crop, in pixels.
_CROP = 56


class Example(NamedTuple):
    tokens: Tensor
    image: Tensor  #: (3, ·, ·) at half the size that the backbone saw
    truth: Tensor  #: (6, ·, ·) normals, which are zero where unknown, and edges


def examples_of(
    pictures: Iterable[Labelled], backbone: Backbone = BASE, *, are_rooms: bool
) -> Iterator[Example]:
    network = load_backbone(None, backbone)
    for photo, normals, edges in pictures:
        shown = room_crop(len(photo), photo.shape[1], _TOKENS).cut(photo) if are_rooms else photo
        image = torch.from_numpy(shown).permute(2, 0, 1)[None] / 255
        truth = torch.from_numpy(np.dstack([normals, edges])).permute(2, 0, 1)[None].float()
        half = shown.shape[0] // 2, shown.shape[1] // 2
        parts = tokens_of(network, image), resized(image, half), resized(truth, half)
        yield Example(*(part[0].half() for part in parts))


def pictures_by_kind(nyu: Path) -> dict[str, Iterable[Labelled]]:
    """What the head learns from. The pictures of one kind have one size."""
    some_rooms = rooms(nyu, "train", _LONG_LENS_STEP)
    return {
        "rooms": rooms(nyu, "train"),
        "long lenses": map(through_long_lens, some_rooms, count()),
        "wide lenses": map(through_wide_lens, range(_WIDE_LENSES)),
        "objects": map(figurine, range(_FIGURINES)),
        "plaques": (relief(seed, fills_picture=False) for seed in range(_PLAQUES)),
        "reliefs": (relief(seed, fills_picture=True) for seed in range(_RELIEFS)),
    }


def make_examples(
    nyu: Path, backbone: Backbone, *, bfloat16: bool = False
) -> dict[str, list[Example]]:
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        return {
            name: list(examples_of(pictures, backbone, are_rooms=name == "rooms"))
            for name, pictures in pictures_by_kind(nyu).items()
        }


def train_head(
    kinds: dict[str, list[Example]],
    output: Path,
    *,
    start: Path | None = None,
    bfloat16: bool = False,
) -> None:
    """From random weights; or from the head in `start`, for half as long and at half the rates."""
    torch.manual_seed(0)
    channels, random = len(next(iter(kinds.values()))[0].tokens), np.random.default_rng(0)
    head = Head(channels).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    if start is not None:
        head.load_state_dict(load_head(start).state_dict())
    share = 1.0 if start is None else 0.5
    reduced = torch.autocast("cpu", torch.bfloat16, enabled=bfloat16)
    taught = [kind[: _taught(kind)] for kind in kinds.values()]
    batches = [
        [kind[i] for i in chosen]
        for _ in range(round(share * _EPOCHS))
        for kind in taught
        for chosen in np.array_split(random.permutation(len(kind)), len(kind) // _BATCH)
    ]

    def layout_loss(step: int) -> Tensor:
        tokens, _, truth = _stacked(batches[order[step]])
        kept = torch.rand(len(tokens), tokens.shape[1], 1, 1) > 0.15
        with reduced:
            found = head.layout(tokens * (kept / 0.85)).float()
        return _loss(found[:, :7], functional.adaptive_avg_pool2d(truth, found.shape[2:]))

    order = random.permutation(len(batches))
    _optimise(head.layout, layout_loss, len(batches), share * 2.5e-3)
    _watch(lambda tokens, _: head.layout(tokens), kinds)
    with torch.no_grad():
        examples = [each for kind in taught for each in kind]
        layouts = [head.layout(each.tokens[None].float()) for each in examples]

    def fusion_loss(step: int) -> Tensor:
        crops = []
        for index in random.integers(len(examples), size=_FUSION_BATCH):
            _, image, truth = examples[index]
            whole = torch.cat([image, truth, resized(layouts[index], image.shape[1:])[0]])
            top, left = (random.integers(side - _CROP) for side in image.shape[1:])
            crops.append(whole[:, top : top + _CROP, left : left + _CROP])
        batch = torch.stack(crops).contiguous(memory_format=torch.channels_last)
        return _loss(head.fusion(batch[:, :3], batch[:, 9:]), batch[:, 3:9])

    _optimise(head.fusion, fusion_loss, round(share * _FUSION_STEPS), share * 4e-3)
    _watch(
        lambda tokens, image: head.fusion(image, resized(head.layout(tokens), image.shape[2:])),
        kinds,
    )
    with replacing(output) as stream:
        np.savez_compressed(
            stream, **{name: each.half().numpy() for name, each in head.state_dict().items()}
        )


def _taught(kind: list[Example]) -> int:
    return len(kind) - max(len(kind) // _WATCHED, 1)


def _stacked(batch: list[Example]) -> list[Tensor]:
    return [
        torch.stack([each.permute(1, 2, 0) for each in part]).permute(0, 3, 1, 2).float()
        for part in zip(*batch, strict=True)
    ]


def _angles(found: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's error, and whether it counts."""
    chords = (
        (functional.normalize(found[:, :3]) - functional.normalize(truth[:, :3]))
        .square()
        .sum(dim=1)
    )
    return 2 * torch.asin(((chords + 1e-6).sqrt() / 2).clamp(max=0.999)), truth[:, :3].square().sum(
        dim=1
    ) > 0.5


def _loss(found: Tensor, truth: Tensor) -> Tensor:
    """The angle; its likelihood under an exponential law of the predicted mean; and the edges."""
    angles, known = _angles(found, truth)
    unlikely = angles * torch.exp(-found[:, 3]) + found[:, 3]
    edges = functional.binary_cross_entropy_with_logits(
        found[:, 4:], truth[:, 3:], reduction="none"
    )
    return ((angles + 0.15 * unlikely + 0.2 * edges.sum(dim=1)) * known).sum() / known.sum().clamp(
        min=1
    )


def _optimise(
    network: nn.Module, loss_at: Callable[[int], Tensor], steps: int, rate: float
) -> None:
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.98), weight_decay=0.1, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, steps, pct_start=0.08, anneal_strategy="linear", cycle_momentum=False
    )
    for step in range(steps):
        optimiser.zero_grad()
        (loss := loss_at(step)).backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        if step % 300 == 0:
            _log.info("step %d of %d: loss %.3f", step, steps, loss.item())


def _watch(predict: Callable[[Tensor, Tensor], Tensor], kinds: dict[str, list[Example]]) -> None:
    for name, kind in kinds.items():
        tokens, images, truth = _stacked(kind[_taught(kind) :])
        with torch.no_grad():
            angles, known = _angles(resized(predict(tokens, images), truth.shape[2:]), truth)
        degrees = angles[known].rad2deg()
        _log.info("%s left out: mean %.1f°, median %.1f°", name, degrees.mean(), degrees.median())

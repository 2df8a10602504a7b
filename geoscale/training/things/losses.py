"""For each network, the loss of one batch of examples, which are mirrored or turned at random.

A batch is a table of examples whose columns are tensors.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geoscale.scene.objects.grids import PLAN_VOXEL, surroundings, symmetric, symmetric_sides
from geoscale.scene.objects.networks import plan_features, same_thing, sides_and_kind, votes
from geoscale.scene.shape.networks import (
    BACKS_TO_Y,
    KINDS,
    SIDE,
    decoded,
    encoded,
    kind_logits,
    pictured,
)
from geoscale.training.things.examples import BACK, PLAN_CELLS, PLAN_SIDE
from geoscale.training.things.layers import TrainedLayers

#: The share of a batch of shapes that are shown whole.
_WHOLE = 0.25
#: The noise that is added to a code, so that the codes between two shapes are shapes too.
_CODE_NOISE = 0.1
#: The weight of a code's mean square.
_CODE_DECAY = 0.003
#: The weight of a shape's kind, against that of its voxels.
_KIND_WEIGHT = 0.04
#: The share of the boxes whose kind is told, as a photograph would tell it.
_TOLD = 0.3
#: The cells of things in each room of a batch. Half as many others follow them.
_VOTERS = 320

_entropy = functional.binary_cross_entropy_with_logits


def shape_loss(layers: TrainedLayers, batch: Any) -> Tensor:
    grids, whole = _unpacked(batch.grid, SIDE, SIDE, SIDE, 2), _voxels(batch)
    count = int(_WHOLE * len(grids))
    grids[:count] = torch.stack([whole[:count], 1 - whole[:count]], dim=-1)
    hints = functional.one_hot(batch.kind, len(KINDS)) * batch.is_in_room[:, None]
    hints[:count] = 0
    is_along_y = sum(batch.kind == KINDS.index(each) for each in BACKS_TO_Y) > 0
    for each in grids, whole:
        own = each[::2].movedim(0, -1)
        own.copy_(torch.where(torch.as_tensor(is_along_y)[::2], own.flip(0), own.flip(1)))
    codes = encoded(layers, grids, hints)
    return _shape_error(layers, codes + _CODE_NOISE * torch.randn_like(codes), whole, batch.kind)


def picture_loss(space: TrainedLayers, layers: TrainedLayers, batch: Any) -> Tensor:
    """The pictures have become their tokens. `space` stays as it is."""
    codes = pictured(layers, functional.dropout(batch.picture.float(), 0.25))
    return _shape_error(space, codes, _voxels(batch), batch.kind)


def box_loss(layers: TrainedLayers, batch: Any) -> Tensor:
    """The negative log likelihood of a box's reaches, its back and its kind."""
    grids = _symmetric(_unpacked(batch.grid, 24, 24, -1))
    rows = torch.arange(len(grids), device=grids.device)[:, None]
    sides = _sides(grids.device).repeat_interleave(len(grids) // 8, dim=0)
    is_told = torch.rand_like(batch.reaches[:, 0]) < _TOLD
    hints = functional.one_hot(batch.kind, len(KINDS) + 1) * is_told[:, None]
    facts = batch.facts[rows, sides]
    logits, means, scales, backs, kinds = sides_and_kind(layers, grids, facts, hints)
    errors = ((batch.reaches[rows, sides, None] - means) / scales).abs()
    densities = logits.log_softmax(2) - errors - 2 * functional.softplus(-errors) - scales.log()
    back = functional.cross_entropy(backs, (sides == BACK).int().argmax(dim=1))
    kind = functional.cross_entropy(kinds, batch.kind)
    return back + kind - densities.logsumexp(2).mean(0).sum() / 2


def plan_loss(layers: TrainedLayers, batch: Any) -> Tensor:
    """Of which cells are of one thing, of where its middle is, and of which are of any."""
    grids = _symmetric(_unpacked(batch.grid, PLAN_SIDE, PLAN_SIDE, -1, 2))
    things = torch.randperm(PLAN_CELLS, device=grids.device)[:_VOTERS]
    others = torch.randperm(PLAN_CELLS // 2, device=grids.device)[: _VOTERS // 2]
    chosen = torch.cat([things, PLAN_CELLS + others])
    places, middles = (
        _turned(each[:, chosen], PLAN_SIDE) for each in (batch.places, batch.middles)
    )
    near = surroundings(torch, grids, places, _turned(batch.normals[:, chosen], 0))
    rooms = torch.arange(len(grids), device=grids.device)[:, None]
    plans = plan_features(layers, grids.flatten(3))
    columns = plans[rooms, places[..., 0].long(), places[..., 1].long()]
    cast, is_thing = votes(layers, columns, near, PLAN_VOXEL * places)
    cast, owners = cast[:, :_VOTERS], batch.owners[:, things]
    is_same = owners[:, None] == owners[..., None]
    pairs = _entropy(same_thing(torch, cast, cast), is_same.float())
    offsets = (cast[..., :3] - PLAN_VOXEL * middles[:, :_VOTERS]).abs().mean()
    return 4 * pairs + offsets + 0.5 * _entropy(is_thing, (batch.owners[:, chosen] >= 0).float())


def _shape_error(space: TrainedLayers, codes: Tensor, whole: Tensor, kinds: Tensor) -> Tensor:
    """A thin shape has few voxels to get wrong, so each counts for more."""
    errors = _entropy(decoded(space, codes), whole, reduction="none").mean(dim=(1, 2, 3))
    voxels = (errors / (whole.mean(dim=(1, 2, 3)) + 0.01).sqrt()).mean()
    kind = functional.cross_entropy(kind_logits(space, codes), kinds, label_smoothing=0.05)
    return voxels + _KIND_WEIGHT * kind + _CODE_DECAY * codes.square().mean()


@cache
def _bits(device: torch.device) -> Tensor:
    """(256, 8) those of each byte."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    return torch.from_numpy(bits).float().to(device)


@cache
def _sides(device: torch.device) -> Tensor:
    return torch.from_numpy(np.array([symmetric_sides(each) for each in range(8)])).to(device)


def _unpacked(bits: Tensor, *shape: int) -> Tensor:
    return functional.embedding(bits.int(), _bits(bits.device)).reshape(len(bits), *shape)


def _voxels(batch: Any) -> Tensor:
    return _unpacked(batch.whole, SIDE, SIDE, SIDE)


def _symmetric(grids: Tensor) -> Tensor:
    """Each eighth of a batch under another of the square's symmetries."""
    return torch.cat([symmetric(torch, each, k) for k, each in enumerate(grids.chunk(8))])


def _turned(vectors: Tensor, end: float) -> Tensor:
    """The same for vectors (n, m, 3), in grids that run from 0 to `end`."""
    parts = []
    for symmetry, own in enumerate(vectors.chunk(8)):
        x, y, z = own.unbind(2)
        level = [end - x if symmetry & 1 else x, end - y if symmetry & 2 else y]
        parts.append(torch.stack([*level[:: -1 if symmetry & 4 else 1], z], dim=2))
    return torch.cat(parts)

"""What the pixels share, as one vector whose prior is centred on zero."""

from collections.abc import Sequence
from copy import copy
from typing import Literal

import numpy as np

from geoscale._types import Floats
from geoscale.reflectance.inverse.prior import Prior
from geoscale.reflectance.photometric.model import Capture
from geoscale.reflectance.photometric.stack import ToneCurve
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.reflectance.rendering.tables import ACROSS, ALONG, albedos_of, split_table

#: What is unknown of the lamps.
Unknown = Literal["nothing", "intensities", "all"]

#: The leading components of the prior that a few lamps can tell apart.
_COMPONENTS = 10
#: A highlight's profile is seen better than the prior knows it, so it is also free to rise or fall
#: about each of these entries along θh.
_KNOTS = np.array([0, 8, 12, 16, 20, 24, 28, ACROSS])
#: (knots, entries) how far each entry of a table follows each of those.
_PROFILES = np.array(
    [np.interp(np.arange(ACROSS), _KNOTS, one).repeat(ALONG) for one in np.eye(len(_KNOTS))[:-1]]
)
#: The standard deviations of the priors, for each group of unknowns in turn.
_DEVIATIONS = {
    "material": [1.0] * _COMPONENTS,
    "profile": [1.0] * len(_PROFILES),
    "gloss": [10.0] * 3,  # ln specular colour
    "nearness": [0.3],  # the picture's width over the lamps' distance
    "room": [0.4],  # its share of the light on a surface that faces the camera
    "room color": [0.3] * 2,  # the ln of its red and its blue, against its green
    "room direction": [0.4] * 3,  # w, over the room's light on that surface
    "curve": [0.2, 0.5],  # ln gamma, and the shoulder
}
#: The standard deviation of the prior on a lamp's turn, in radians.
_TURN = 0.2
#: The least standard deviation of the lamps' ln intensities, which is otherwise their own.
_LEAST_GAIN = 0.02
#: The typical cosine between a lamp and a normal.
_TYPICAL_SHADING = 0.7
#: The greatest share of the light that may be the room's.
MOST_ROOM = 0.95


class Unknowns:
    """The layout of the vector. `groups` holds the columns of each group of unknowns."""

    def __init__(
        self, lamps: Sequence[PointLights], exposures: Floats, prior: Prior, unknown: Unknown
    ) -> None:
        self.lamps = lamps
        self.exposures = exposures
        self.unknown = unknown
        self._prior = prior
        #: The unknowns of each photograph: its gain, and then two turns.
        self.each = {"nothing": 0, "intensities": 1, "all": 3}[unknown]
        ends = np.cumsum([len(each) for each in _DEVIATIONS.values()])
        self.shared = int(ends[-1])
        self.size = self.shared + self.each * len(lamps)
        *columns, own = np.split(np.arange(self.size), ends)
        self.groups = dict(zip(_DEVIATIONS, columns, strict=True))
        self.groups["lamps"] = own
        self.gains = own[:: self.each or 1]
        #: The unknowns that cannot be negative.
        self.positive = np.append(self.groups["nearness"], self.groups["room"])
        self._power = float(np.mean([each.intensities.sum(axis=0) for each in lamps]))

    def precisions(self, x: Floats) -> Floats:
        """Those of the priors. Lamps that prove to be alike are held to be so."""
        own = [1.0, _TURN, _TURN][: self.each] * len(self.lamps)
        deviations = np.concatenate([*_DEVIATIONS.values(), own])
        if self.unknown == "all":
            deviations[self.gains] = 0.3
        elif self.each:
            deviations[self.gains] = np.hypot(np.std(x[self.gains]), _LEAST_GAIN)
        return deviations**-2.0

    def capture(self, x: Floats) -> Capture:
        parts = {name: x[columns] for name, columns in self.groups.items()}
        coordinates = np.pad(parts["material"], (0, len(self._prior.components) - _COMPONENTS))
        diffuse, specular = split_table(self._prior.table(coordinates))
        specular = specular * np.exp(parts["profile"] @ _PROFILES + parts["gloss"][:, None])
        changes = np.zeros((len(self.lamps), 4))
        changes[:, : self.each] = parts["lamps"].reshape(len(self.lamps), self.each)
        # The lamps dim as the room's share grows, so that the albedo need not change.
        share = float(parts["room"][0].clip(0, MOST_ROOM))
        changes[:, 0] += np.log1p(-share)
        red, blue = parts["room color"]
        room = share * _TYPICAL_SHADING * self._power / np.pi * np.exp([red, 0, blue])
        lean = parts["room direction"]
        log_gamma, shoulder = parts["curve"]
        return Capture(
            list(map(_moved, self.lamps, changes)),
            diffuse / albedos_of(diffuse),
            specular,
            max(float(parts["nearness"][0]), 0.0),
            np.vstack([np.outer(room, lean), room * (1 + lean[2])]),
            ToneCurve(float(np.exp(log_gamma)), float(shoulder), float(self.exposures.mean())),
        )


def _moved(lamps: PointLights, change: Floats) -> PointLights:
    """Brighter by exp(change[0]), and turned sideways by the rest."""
    moved = copy(lamps)  # which spares the checks of a new one
    turned = lamps.directions + change[1:]
    moved.directions = turned / np.sqrt(np.vecdot(turned, turned))[:, None]
    moved.intensities = lamps.intensities * np.exp(change[0])
    return moved

"""A DSBRDF from a table that was recovered from photographs."""

import numpy as np

from geoscale._types import Floats
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.energy import conserve_energy
from geoscale.reflectance.fitting.lobe_search import fit_lobes
from geoscale.reflectance.materials.angles import GRAZING
from geoscale.reflectance.materials.measured import Samples
from geoscale.reflectance.rendering.lights import Environment
from geoscale.reflectance.rendering.tables import ENTRY_ANGLES, albedos_of, by_entry, table_of

#: The entries at which both directions are within 80° of the normal.
_RELIABLE = np.cos(ENTRY_ANGLES).prod(axis=0) > np.cos(GRAZING)
#: Normals from head-on to grazing, over which the light that an entry reflects is summed.
_SLANTED = np.array([[np.sin(angle), 0, -np.cos(angle)] for angle in np.linspace(0.1, 1.3, 12)])
#: The number of lobes that are fitted.
_LOBES = 5


def lobes_of(table: Floats) -> DSBRDF:
    """The published model, since a table says nothing of φd.

    Entries weigh by what they reflect. A fit of logarithms still loses some light, which a second
    one gives back.
    """
    shares = (table / table.mean(axis=1, keepdims=True)).sum(axis=0)
    light = (by_entry(_SLANTED, Environment.uniform())[0].sum(axis=0) * shares)[_RELIABLE]

    def fitted(gains: Floats) -> DSBRDF:
        samples = Samples(ENTRY_ANGLES[0], ENTRY_ANGLES[1], table.T * gains).subset(_RELIABLE)
        return fit_lobes(samples, 0.3 + light / light.mean(), _LOBES, False)

    brdf = fitted((albedos_of(table) / albedos_of(table_of(fitted(np.ones(3))))).clip(0.7, 1.4))
    # An albedo above 1 comes from a given light that is too dim, and is left to show that.
    return conserve_energy(brdf) if albedos_of(table).max() < 1 else brdf

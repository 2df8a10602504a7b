"""Reading a measured material, in the format that its name stands for."""

from pathlib import Path

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.storage import (
    naming,
    suffix_of,
)
from geoscale.reflectance.formats.merl import read_merl, read_slice
from geoscale.reflectance.formats.rgl import read_rgl
from geoscale.reflectance.formats.text import read_samples
from geoscale.reflectance.materials.measured import Samples


def read_brdf(path: AnyPath) -> Samples:
    """Read a measured material from MERL's `.binary` or a `.slice`, RGL's `.bsdf`, or `.csv`.

    Returns
    -------
    Samples
        With angles (n,) in radians, and linear RGB values (n, 3) in 1/sr.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> reflectance.read_brdf("data_samples/reflectance/paint.csv").values.shape
    (1500, 3)
    """
    with naming(path := Path(path)):
        path.stat()
        if suffix_of(path) not in READERS:
            raise InputError(f"a measured material's name ends in one of {', '.join(READERS)}")
        return READERS[suffix_of(path)](path)


#: The reader of each suffix.
READERS = {
    ".binary": read_merl,
    ".slice": read_slice,
    ".bsdf": read_rgl,
    ".csv": read_samples,
    ".tsv": read_samples,
    ".txt": read_samples,
}

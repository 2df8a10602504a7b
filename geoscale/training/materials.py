"""The fits of MERL's materials."""

from pathlib import Path

import numpy as np

from geoscale._threads import parallel_map
from geoscale.errors import InputError
from geoscale.io.storage import replacing
from geoscale.reflectance.fitting.from_samples import fit_dsbrdf
from geoscale.reflectance.formats.reading import read_brdf


def measured_files(folder: Path) -> list[Path]:
    paths = sorted([*folder.glob("*.slice"), *folder.glob("*.binary")], key=lambda path: path.stem)
    if not paths:
        raise InputError(f"{folder}: it holds no .slice or .binary files")
    return paths


def fit_materials(folder: Path, output: Path) -> None:
    """Fit every measured material of a folder, and save the fits for `material_space`."""
    paths = measured_files(folder)
    fits = parallel_map(lambda path: fit_dsbrdf(read_brdf(path), prior=False), paths)
    with replacing(output) as stream:
        np.savez_compressed(
            stream,
            names=[path.stem for path in paths],
            counts=[len(fit.lobes) for fit in fits],
            lobes=[[lobe.log_kappa, lobe.log_gamma] for fit in fits for lobe in fit.lobes],
            grazing=[fit.grazing for fit in fits],
        )

"""`geoscale fit-brdf`"""

import glob
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.console import progress, report, running
from geoscale.cli.options import Json, Output

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

#: Each fit gets its own picture unless there are more than this.
_MOST_DRAWN = 12
_IN_FOLDERS = ".binary", ".slice", ".bsdf", ".csv"


def fit_brdf(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="MATERIALS...",
            help="MERL .binary or .slice, RGL .bsdf or .csv files, or folders.",
        ),
    ],
    output: Output = None,
    lobes: Annotated[
        int | None, Option(help="From 1 to 6.", show_default="chosen by a test")
    ] = None,
    binary: Annotated[
        bool, Option("--binary", help="Also write each fit as a MERL table.")
    ] = False,
    glb: Annotated[bool, Option("--glb", help="Also as a glTF material, on a ball.")] = False,
    mtlx: Annotated[bool, Option("--mtlx", help="Also as a MaterialX document.")] = False,
    glsl: Annotated[bool, Option("--glsl", help="Also as a GLSL function.")] = False,
    as_json: Json = False,
) -> None:
    """Fit readable lobes to measured materials."""
    from geoscale._threads import parallel_map
    from geoscale.cli.files import Folder

    with running():
        formats = {"binary": binary, "glb": glb, "mtlx": mtlx, "glsl": glsl}
        wanted = [end for end, given in formats.items() if given]
        if wanted and output is None:
            raise gs.InputError(f"--{wanted[0]} needs -o, the folder to write to")
        files, ends = _by_name(paths), ("json", "png", *formats)
        results = [glob.escape(f"{name}.dsbrdf.") + end for name in files for end in ends]
        folder = (
            None
            if output is None
            else Folder(output, [*results, "fits.json", "materials.png"], files.values())
        )

        def fit(name: str) -> "tuple[gs.reflectance.DSBRDF, dict[str, Any]]":
            progress(f"fitting {name}, {list(files).index(name) + 1} of {len(files)}")
            return _fit(name, files[name], lobes, glb or mtlx)

        fits = dict(zip(files, parallel_map(fit, files), strict=True))
        facts = {
            "format": "geoscale fits",
            "version": 1,
            "fits": [each for _, each in fits.values()],
        }
        summary = [_line(each) for _, each in fits.values()]
        if folder is not None:
            _write(folder, files, {name: brdf for name, (brdf, _) in fits.items()}, wanted)
            folder.write_json("fits.json", facts)
            summary.append(folder.finish())
        report(summary, facts, as_json)


def _line(fit: dict[str, Any]) -> str:
    line = "{name}: {lobes} lobes, log-RMS {log_rms:.3f}, relative RMS {relative_rms:.1%}"
    if fit["expected_log_rms"] > fit["log_rms"]:
        line += "; its {samples} samples leave angles out, so expect {expected_log_rms:.2f} there"
    if fit["dimmed"]:
        line += "; dimmed where its albedo would exceed 1"
    if "gltf_error" in fit:
        line += "; as a glTF material it looks {gltf_error:.0%} different"
    return line.format(**fit)


def _by_name(paths: list[Path]) -> dict[str, Path]:
    from geoscale.io.storage import stem_of, suffix_of

    files: dict[str, Path] = {}
    for path in paths:
        inside = sorted(path.iterdir()) if path.is_dir() else []
        found = [f for f in inside if suffix_of(f) in _IN_FOLDERS and f.name[0] != "."]
        if path.is_dir() and not found:
            raise gs.InputError(f"{path}: it holds no {', '.join(_IN_FOLDERS)} files")
        for file in found or [path]:
            if files.setdefault(stem_of(file), file) != file:
                raise gs.InputError(f"{files[stem_of(file)]} and {file} have the same name")
    return files


def _fit(
    name: str, path: Path, lobes: int | None, glb: bool
) -> "tuple[gs.reflectance.DSBRDF, dict[str, Any]]":
    from geoscale.io.storage import naming

    samples = gs.reflectance.read_brdf(path)
    with naming(path):
        brdf = gs.reflectance.fit_dsbrdf(samples, lobes)
    return brdf, {
        "name": name,
        "samples": len(samples.reliable),
        "lobes": len(brdf.lobes),
        "log_rms": gs.reflectance.log_rms(brdf, samples),
        "expected_log_rms": gs.reflectance.expected_log_rms(brdf, samples),
        "relative_rms": gs.reflectance.relative_rms(brdf, samples),
        "albedo": brdf.albedo().tolist(),
        "nearest": gs.reflectance.material_space().nearest(brdf)[0][0],
        "dimmed": brdf.attenuation is not None,
        **({"gltf_error": brdf.to_gltf().error} if glb else {}),
    }


def _write(
    folder: "Folder",
    files: dict[str, Path],
    fits: "dict[str, gs.reflectance.DSBRDF]",
    formats: list[str],
) -> None:
    from geoscale.plot.figures import save
    from geoscale.plot.materials import draw_fit, draw_space

    progress("writing the results")
    for name, brdf in fits.items():
        for end in ("json", *formats):
            brdf.save(folder.file(f"{name}.dsbrdf.{end}"))
        if len(fits) <= _MOST_DRAWN:
            figure = draw_fit(name, gs.reflectance.read_brdf(files[name]), brdf)
            save(figure, folder.file(f"{name}.dsbrdf.png"))
    save(draw_space(fits), folder.file("materials.png"))

"""An object inserted into a rendered frame, against Mitsuba's rendering of both together."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trimesh
import typer
from scipy.ndimage import find_objects, gaussian_filter, label

import geoscale as gs
from benchmarks.simulators.photographs import probes
from benchmarks.tables import print_table
from geoscale import reflectance as rf
from geoscale._types import Booleans, Floats
from geoscale.surface.transforms import apply, from_parts, inverted, normalised
from geoscale.synthetic.rooms import Room

#: Our camera's axes are Mitsuba's (−x, −y, z), and then the two lat-long layouts agree.
_FLIP = np.array([-1.0, -1.0, 1.0])
_PAINT, _GLOSSY = (0.7, 0.35, 0.2), ("gold-paint", "blue-acrylic", "green-metallic-paint")
#: Half of the object's height, in metres.
_RADIUS = 0.29
#: Away from the object and its shadow, a pixel gets so many samples.
_ELSEWHERE = 49
#: A mesh, and a colour, a grid of colours that fills the room, or a material.
Part = tuple[gs.Surface, Any]
LIGHTS = "A distant lamp", "An environment", "A lamp in a closed room", "A window in a closed room"


class Case(NamedTuple):
    photo: Floats
    scan: gs.Surface
    mesh: gs.Surface
    pose: Floats
    brdf: rf.BRDF
    light: rf.Light | None  #: None if it is not distant
    true: Floats

    def inserted(self, light: rf.Light | None) -> "gs.scene.Insertion":
        return gs.scene.insert(self.photo, self.scan, self.mesh, self.pose, self.brdf, light)

    def error(self, image: Floats) -> float:
        """The RMS error over the true RMS, where the object or the result changes the picture."""
        where = _is_changed(self.photo, self.true, 1) | _is_changed(self.photo, image, 1)
        return float(np.linalg.norm((image - self.true)[where]) / np.linalg.norm(self.true[where]))


def rendered(
    seed: int,
    light: rf.Light | str,
    shape: tuple[int, int],
    samples: int,
    *,
    is_glossy: bool = False,
    cache: Path | None = None,
) -> Case:
    """A furnished room with a ball, a ring or a block on its floor, with and without it.

    Under a distant light the room has no ceiling, and no walls behind the camera. With a "lamp" or
    a "window" it is closed. The floor of every second pair of rooms is patterned.
    """
    room, random = gs.synthetic.furnished_room(seed), np.random.default_rng(seed)
    view, camera, scan = room.view(seed), room.camera(shape), room.scan(seed, shape=shape)
    place = _free_place(scan, view)
    mesh, pose = _object(seed), view @ from_parts(np.eye(3), (*place, _RADIUS))
    brdf = rf.material(_GLOSSY[seed // 2 % 3]) if is_glossy else rf.DSBRDF.matte(_PAINT)

    floor, walls = _shell(room, view, is_closed=isinstance(light, str))
    pieces = [each.mesh.transformed(view) for each in room.pieces]
    if not isinstance(light, str):
        whole = gs.synthetic.merged([floor, *walls, *pieces])
        scan = gs.synthetic.scan(whole, np.eye(4), shape=shape, camera=camera, noise=0.002)
    ground, white = (
        random.uniform(low, high) * random.uniform(0.8, 1, 3)
        for low, high in ((0.2, 0.7), (0.45, 0.9))
    )
    tiles = random.uniform(0.55, 1.3, (24, 24, 24, 1)) * random.uniform(0.9, 1.1, (24, 24, 24, 3))
    parts = [(floor, ground * tiles if seed // 2 % 2 else ground)]
    parts += [(each, white) for each in walls]
    parts += [(each, random.uniform(0.15, 0.7, 3)) for each in pieces]
    source = _source(light, room, view, random)

    if cache is not None and cache.exists():
        photo, true = np.load(cache).astype(float)
    else:
        added = mesh.transformed(pose), brdf if is_glossy else np.array(_PAINT)
        traced = partial(_path_traced, parts, source, camera[0, 0] / shape[1])
        photo, true = _pair(traced, added, shape, samples)
        if cache is not None:
            cache.parent.mkdir(parents=True, exist_ok=True)
            np.save(cache, np.array([photo, true], np.float32))
    return Case(photo, scan, mesh, pose, brdf, None if isinstance(light, str) else light, true)


def _free_place(scan: gs.Surface, view: Floats) -> Floats:
    """(2,) on the floor, clear of the furniture and well within the picture."""
    points = apply(inverted(view), scan.points)
    floor, others = points[points[:, 2] < 0.02][::20], points[points[:, 2] > 0.15][::20]
    clear = np.linalg.norm(floor[:, None, :2] - others[:, :2], axis=2).min(axis=1)
    aside = np.abs(apply(view, floor)[:, :2] - (0, 0.7)).sum(axis=1)
    return floor[np.argmax(clear.clip(0, 0.5) - aside / 4), :2]


def _object(seed: int) -> gs.Surface:
    ball = trimesh.creation.icosphere(3, _RADIUS)
    ring = trimesh.creation.torus(0.2, _RADIUS - 0.2).apply_transform(np.eye(4)[[0, 2, 1, 3]])
    block = trimesh.creation.box((0.35, 0.35, 2 * _RADIUS))
    return gs.Surface.from_trimesh((ball, ring, block)[seed % 3])


def _shell(room: Room, view: Floats, *, is_closed: bool) -> tuple[gs.Surface, list[gs.Surface]]:
    """The floor, and the rest if any is left, in the camera's frame."""
    shell = room.shell()
    heights, points = shell.points[shell.faces, 2], apply(view, shell.points)
    is_floor = heights.max(axis=1) < 0.01
    is_ahead = (heights.min(axis=1) < 0.01) & (points[shell.faces, 2].min(axis=1) > 1)
    rest = shell.faces[~is_floor & (is_closed | is_ahead)]
    walls = [gs.Surface.from_mesh(points, rest)] if len(rest) else []
    return gs.Surface.from_mesh(points, shell.faces[is_floor]), walls


def _source(light: rf.Light | str, room: Room, view: Floats, random: np.random.Generator) -> Any:
    """A distant light as it is; or a lamp's place or a window's mesh, and its colour."""
    color = np.array([1.0, 0.9, 0.75]) ** random.uniform(-1, 1.5)
    if light == "lamp":
        corner = room.outline[3 if len(room.outline) == 6 else 2]
        place = np.append(corner * random.uniform(0.3, 0.8, 2), room.height - 0.7)
        return apply(view, place), 5 * color
    if light == "window":
        runs = room.outline - np.roll(room.outline, 1, axis=0)
        wall = random.choice(np.flatnonzero(np.linalg.norm(runs, axis=1) > 2))
        along = normalised(runs[wall])
        middle = room.outline[wall] - runs[wall] / 2 + 0.01 * np.array([-along[1], along[0]])
        corners = [[*(middle + x * along), z] for x in (-0.7, 0.7) for z in (1.0, 2.2)]
        pane = gs.Surface.from_mesh(apply(view, np.array(corners)), [[0, 1, 3], [0, 3, 2]])
        return pane, 8 * color
    return light


def _pair(
    traced: Callable[..., Floats], added: Part, shape: tuple[int, int], samples: int
) -> Floats:
    """Without the object and with it, whole. Where they differ most, they get all the samples."""
    pair = np.array([traced(each, shape, min(samples, _ELSEWHERE)) for each in (None, added)])
    if samples > _ELSEWHERE:
        patches = label(_is_changed(*pair, 2))[0]
        window = find_objects(patches)[np.bincount(patches[patches > 0]).argmax() - 1]
        pair[:, *window] = [traced(each, shape, samples, window) for each in (None, added)]
    return pair


def _is_changed(before: Floats, after: Floats, blur: float) -> Booleans:
    """Whether a pixel differs by a tenth, once the noise is blurred away."""
    before, after = gaussian_filter([before, after], blur, axes=(1, 2))
    return np.abs(after - before).sum(axis=2) > 0.1 * before.sum(axis=2)


def _path_traced(
    parts: list[Part],
    source: Any,
    focal: float,
    added: Part | None,
    shape: tuple[int, int],
    samples: int,
    window: tuple[slice, ...] | None = None,
) -> Floats:
    """In Mitsuba's current variant. The focal length is over the picture's width."""
    import mitsuba as mi

    def rgb(values: Floats) -> dict[str, Any]:
        return {"type": "rgb", "value": values.tolist()}

    def bsdf_of(paint: Any) -> Any:
        if isinstance(paint, rf.DSBRDF):
            return paint.to_mitsuba()
        if paint.ndim > 1:
            grid = {"type": "gridvolume", "filter_type": "nearest", "wrap_mode": "repeat"}
            grid |= {"data": mi.TensorXf(paint), "to_world": mi.ScalarTransform4f().scale(8)}
        color = rgb(paint) if paint.ndim == 1 else {"type": "volume", "volume": grid}
        return mi.load_dict(
            {"type": "twosided", "inner": {"type": "diffuse", "reflectance": color}}
        )

    def shape_of(part: gs.Surface, role: str, plugin: Any, is_round: bool = False) -> Any:
        properties = mi.Properties()
        properties[role] = plugin
        sizes = len(part.points), len(part.faces)
        mesh = mi.Mesh(str(id(part)), *sizes, has_vertex_normals=is_round, props=properties)
        arrays = mi.traverse(mesh)
        arrays["vertex_positions"] = (_FLIP * part.points).astype(np.float32).ravel()
        arrays["faces"] = part.faces.astype(np.uint32).ravel()
        arrays.update()
        return mesh

    film = {"type": "hdrfilm", "height": shape[0], "width": shape[1], "rfilter": {"type": "box"}}
    if window is not None:
        film |= {"crop_offset_y": window[0].start, "crop_height": window[0].stop - window[0].start}
        film |= {"crop_offset_x": window[1].start, "crop_width": window[1].stop - window[1].start}
    sensor = {"type": "perspective", "film": film, "sampler": {"type": "multijitter"}}
    sensor["fov"] = np.degrees(2 * np.arctan(0.5 / focal))
    scene = {"type": "scene", "integrator": {"type": "path", "max_depth": 8}, "sensor": sensor}
    if isinstance(source, rf.Environment):
        # Mitsuba interpolates between texels, and ours are each of one radiance.
        texels = source.texels.astype(np.float32).repeat(6, axis=0).repeat(6, axis=1)
        scene["light"] = {"type": "envmap", "bitmap": mi.Bitmap(texels)}
    elif isinstance(source, rf.PointLights):
        way, power = (-_FLIP * source.directions[0]).tolist(), rgb(source.intensities[0])
        scene["light"] = {"type": "directional", "direction": way, "irradiance": power}
    elif isinstance(source[0], gs.Surface):
        glow = mi.load_dict({"type": "area", "radiance": rgb(source[1])})
        scene["light"] = shape_of(source[0], "emitter", glow)
    else:
        place = (_FLIP * source[0]).tolist()
        scene["light"] = {"type": "point", "position": place, "intensity": rgb(source[1])}
    for number, (part, paint) in enumerate(parts):
        scene[f"part{number}"] = shape_of(part, "bsdf", bsdf_of(paint))
    if added is not None:
        scene["added"] = shape_of(added[0], "bsdf", bsdf_of(added[1]), len(added[0].faces) > 12)
    return np.array(mi.render(mi.load_dict(scene), spp=samples), float)


def cases(
    data: Path, seeds: range, rows: int, samples: int, cache: Path | None
) -> Iterator[tuple[int, str, bool, Case]]:
    """Each room under each kind of light, and whether its object is glossy, as every second is."""
    skies = list(probes(data).values())
    for seed in seeds:
        random, sky = np.random.default_rng([seed, 1]), skies[seed % len(skies)]
        lamp = rf.PointLights([random.uniform(-1, 1), -1, random.uniform(-1, 0.2)], 2.5)
        lights = lamp, sky.scaled(0.5 / sky.mean().mean()), "lamp", "window"
        for number, (name, light) in enumerate(zip(LIGHTS, lights, strict=True)):
            is_glossy, shape = (seed + number) % 2 == 1, (rows, rows * 4 // 3)
            path = cache and cache / f"{seed}_{number}_{rows}_{samples}.npy"
            case = rendered(seed, light, shape, samples, is_glossy=is_glossy, cache=path)
            yield seed, name, is_glossy, case


def main(
    data: Path,
    rooms: int = 8,
    first: int = 2000,
    rows: int = 180,
    samples: int = 400,
    cache: Path | None = None,
) -> None:
    """Rooms 0 to 15 were used to tune. Mitsuba's pictures are kept in the folder `cache`."""
    import mitsuba as mi

    mi.set_variant("llvm_ad_rgb")
    results, times = defaultdict(list), []
    for seed, name, is_glossy, case in cases(
        data, range(first, first + rooms), rows, samples, cache
    ):
        lights = {"given": case.light} if case.light is not None else {}
        for kind, light in (lights | {"recovered": None}).items():
            start = time.process_time()
            found = case.inserted(light)
            times.append(time.process_time() - start)
            error = 100 * case.error(found.image)
            results[name, kind].append((error, bool(found)))
            print(seed, name, kind, "glossy" if is_glossy else "matte", sep=", ", end=": ")
            print(f"{error:.1f} %, uncertain by {100 * found.uncertainty:.0f} %", flush=True)
    table = []
    for (name, kind), values in sorted(results.items(), key=lambda each: each[0][1]):
        errors, is_true = map(np.array, zip(*values, strict=True))
        worst = f"{errors[is_true].max():.0f} %" if is_true.any() else ""
        figures = f"{np.median(errors):.0f} %", (errors <= 10).sum(), is_true.sum(), worst
        table.append([f"{name}, {kind}", *figures])
    print_table(["Light", "Median error", "Within 10 %", "Trusted", "Worst of those"], table)
    print(f"An insertion takes {np.median(times):.1f} s of CPU time")


if __name__ == "__main__":
    typer.run(main)

"""An object inserted into a rendered frame, against Mitsuba's rendering of both together."""

import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trimesh
import typer
from scipy.ndimage import gaussian_filter

import geoscale as gs
from benchmarks.photographs import probes
from benchmarks.tables import print_table
from geoscale import reflectance as rf
from geoscale._types import Floats
from geoscale.reflectance.meshes.rays import Camera
from geoscale.surface.transforms import apply, from_parts, inverted

#: Our camera's axes are Mitsuba's (−x, −y, z), and then the two lat-long layouts agree.
_FLIP = np.array([-1.0, -1.0, 1.0])
_PAINT = 0.7, 0.35, 0.2


class Case(NamedTuple):
    photo: Floats
    scan: gs.Surface
    mesh: gs.Surface
    pose: Floats
    true: Floats

    def error(self, light: rf.Light | None) -> tuple[float, "gs.scene.Insertion"]:
        """The RMS error over the true RMS, where the object or the result changes the picture."""
        found = gs.scene.insert(*self[:4], rf.DSBRDF.matte(_PAINT), light)
        before, *after = (
            gaussian_filter(each, 1, axes=(0, 1)) for each in (self.photo, self.true, found.image)
        )
        where = (np.abs(after - before).sum(axis=3) > 0.1 * before.sum(axis=2)).any(axis=0)
        return float(
            np.linalg.norm((found.image - self.true)[where]) / np.linalg.norm(self.true[where])
        ), found


def rendered(seed: int, light: rf.Light | None, shape: tuple[int, int], samples: int) -> Case:
    """A furnished room with a ball or a ring on its floor, path-traced with and without it.

    Under a distant light the room has no ceiling, and no walls behind the camera. Without one it is
    closed, and has a lamp.
    """
    room, random = gs.synthetic.furnished_room(seed), np.random.default_rng(seed)
    view, scan = room.view(seed), room.scan(seed, shape=shape)
    points = apply(scan.pose, scan.points)
    floor, others = points[points[:, 2] < 0.02][::20], points[points[:, 2] > 0.15][::20]
    clear = np.linalg.norm(floor[:, None, :2] - others[:, :2], axis=2).min(axis=1)
    place = floor[
        np.argmax(clear.clip(0, 0.5) - np.abs(apply(view, floor)[:, :2] - (0, 0.7)).sum(axis=1) / 4)
    ]
    ring = trimesh.creation.torus(0.2, 0.09).apply_transform(np.eye(4)[[0, 2, 1, 3]])
    mesh = gs.Surface.from_trimesh(ring if seed % 2 else trimesh.creation.icosphere(3, 0.29))
    pose = view @ from_parts(np.eye(3), (*place[:2], 0.29))

    shell = room.shell().transformed(view)
    if light is not None:
        corners = shell.points[shell.faces]
        heights = apply(inverted(view), corners)[..., 2]
        is_kept = (heights.max(axis=1) < 0.01) | (
            (heights.min(axis=1) < 0.01) & (corners[..., 2].min(axis=1) > 1)
        )
        shell = gs.Surface.from_mesh(shell.points, shell.faces[is_kept])
        whole = gs.synthetic.merged([shell, *(each.mesh.transformed(view) for each in room.pieces)])
        scan = gs.synthetic.scan(
            whole, np.eye(4), shape=shape, camera=room.camera(shape), noise=0.002
        )
    parts = [(shell, (0.6, 0.58, 0.55))]
    parts += [(each.mesh.transformed(view), random.uniform(0.15, 0.7, 3)) for each in room.pieces]
    lamp = apply(view, np.append((place[:2] + inverted(view)[:2, 3]) / 2, 2.2))
    # Many samples go to a window three times as wide as the object, and few to the rest.
    middle = Camera(np.eye(4), room.camera(shape), shape).project(pose[:3, 3])
    reach = 3 * 0.29 * room.camera(shape)[0, 0] / pose[2, 3]
    low, high = ((middle + each).clip(0, shape).astype(int).tolist() for each in (-reach, reach))
    traced = partial(_path_traced, light=light or lamp, camera=room.camera(shape), shape=shape)
    photo, window = (
        traced(parts, 16, [0, 0], list(shape)),
        np.s_[low[0] : high[0], low[1] : high[1]],
    )
    photo[window] = traced(parts, samples, low, high)
    true = photo.copy()
    true[window] = traced([*parts, (mesh.transformed(pose), _PAINT)], samples, low, high)
    return Case(photo, scan, mesh, pose, true)


def _path_traced(
    parts: list[tuple[gs.Surface, Any]],
    samples: int,
    low: list[int],
    high: list[int],
    light: Any,
    camera: Floats,
    shape: tuple[int, int],
) -> Floats:
    """The pixels from `low` to `high`. `light` is distant, or the place of a lamp."""
    import mitsuba as mi

    mi.set_variant("scalar_rgb")
    film = {"type": "hdrfilm", "height": shape[0], "width": shape[1], "rfilter": {"type": "box"}}
    film |= {"crop_offset_y": low[0], "crop_offset_x": low[1]}
    film |= {"crop_height": high[0] - low[0], "crop_width": high[1] - low[1]}
    fov = np.degrees(2 * np.arctan(shape[1] / 2 / camera[0, 0]))
    scene: dict[str, Any] = {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": 5},
        "sensor": {
            "type": "perspective",
            "fov": fov,
            "film": film,
            "sampler": {"type": "multijitter"},
        },
    }
    if isinstance(light, rf.Environment):
        scene["light"] = {"type": "envmap", "bitmap": mi.Bitmap(light.texels.astype(np.float32))}
    elif isinstance(light, rf.PointLights):
        way, power = (-_FLIP * light.directions[0]).tolist(), light.intensities[0].tolist()
        scene["light"] = {
            "type": "directional",
            "direction": way,
            "irradiance": {"type": "rgb", "value": power},
        }
    else:
        scene["light"] = {
            "type": "point",
            "position": (_FLIP * light).tolist(),
            "intensity": {"type": "rgb", "value": 5.0},
        }
    for number, (part, color) in enumerate(parts):
        matte = {"type": "diffuse", "reflectance": {"type": "rgb", "value": [*map(float, color)]}}
        properties = mi.Properties()
        properties["bsdf"] = mi.load_dict({"type": "twosided", "inner": matte})
        sizes = len(part.points), len(part.faces)
        mesh = mi.Mesh(
            f"part{number}", *sizes, has_vertex_normals=color is _PAINT, props=properties
        )
        arrays = mi.traverse(mesh)
        arrays["vertex_positions"] = (_FLIP * part.points).astype(np.float32).ravel()
        arrays["faces"] = part.faces.astype(np.uint32).ravel()
        arrays.update()
        scene[f"part{number}"] = mesh
    return np.array(mi.render(mi.load_dict(scene), spp=samples), float)


def main(data: Path, rooms: int = 2, rows: int = 120, samples: int = 256) -> None:
    shape, table, times = (rows, rows * 4 // 3), {}, []
    for seed in range(1000, 1000 + rooms):
        sky = list(probes(data).values())[3 * seed % 12]
        lights = {
            "A distant lamp": rf.PointLights([0.5 * (-1) ** seed, -1, -0.7], 2.5),
            "An environment": sky.scaled(0.5 / sky.mean().mean()),
            "A lamp in a closed room": None,
        }
        for name, light in lights.items():
            case = rendered(seed, light, shape, samples)
            for label, given in {"recovered": None, "given": light}.items():
                if label == "recovered" or given is not None:
                    start = time.process_time()
                    table.setdefault(f"{name}, {label}", []).append(f"{case.error(given)[0]:.0%}")
                    times.append(time.process_time() - start)
    print_table(
        ["Light", "RMS error in each room"],
        [[name, ", ".join(each)] for name, each in table.items()],
    )
    print(f"An insertion takes {np.median(times):.1f} s of CPU time")


if __name__ == "__main__":
    typer.run(main)

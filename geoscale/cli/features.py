"""`geoscale features`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import geoscale as gs
from geoscale.cli.console import progress, report, running
from geoscale.cli.options import (
    Backbone,
    Camera,
    Convention,
    DepthScale,
    Json,
    Masks,
    Output,
    Units,
    Up,
)
from geoscale.units import length_text, number_text

if TYPE_CHECKING:
    from geoscale.cli.files import Folder

_RESULTS = "features.npz", "corners.ply", "edges.ply", "features.png"


def features(
    path: Annotated[
        Path,
        Argument(
            metavar="SCAN", help="A range image, a mesh, a cloud, a normal map or a photograph."
        ),
    ],
    output: Output = None,
    convention: Convention = None,
    photo: Annotated[
        Path | None,
        Option(metavar="FILE", help="Predict a range image's normals from this photograph of it."),
    ] = None,
    backbone: Backbone = None,
    units: Units = None,
    up: Up = None,
    camera: Camera = None,
    depth_scale: DepthScale = None,
    masks: Masks = None,
    as_json: Json = False,
) -> None:
    """Find a surface's scale-dependent corners, their descriptors, and its edges."""
    from geoscale.cli.files import Folder, Inputs
    from geoscale.cli.pictures import read_surface

    with running():
        inputs = Inputs([path], camera, depth_scale, masks, None, units, up)
        scan = read_surface(inputs, convention, photo, backbone)
        read = inputs.files([scan]) + ([] if photo is None else [photo])
        folder = None if output is None else Folder(output, _RESULTS, read)
        progress("finding corners")
        found = gs.describe(scan)
        corners = found.corners
        progress("finding edges")
        edges, sigmas = gs.find_edges(found.space), found.space.sigmas
        convex = sum(curve.convex for curve in edges.curves)
        span = f"{number_text(sigmas[0])} to {length_text(sigmas[-1], scan.unit)}"
        summary = [
            f"{len(sigmas)} levels, σ from {span}",
            f"{len(corners):,} corners",
            f"{len(edges):,} edges: {convex:,} convex, {len(edges) - convex:,} concave",
        ]
        if folder is not None:
            progress("writing the results")
            _write(folder, found, edges)
            summary.append(folder.finish())
        counts = {"corners": len(corners), "edges": len(edges), "convex_edges": convex}
        report(
            summary,
            {"name": scan.name, "unit": scan.unit, "sigmas": sigmas.tolist(), **counts},
            as_json,
        )


def _write(folder: "Folder", found: "gs.Features", edges: "gs.Edges") -> None:
    import numpy as np

    from geoscale.io.storage import replacing
    from geoscale.plot.features import draw_features
    from geoscale.plot.figures import save

    corners, shared = found.corners, ("points", "normals", "scales", "strengths")
    arrays = {f"corner_{name}": getattr(corners, name) for name in shared}
    arrays |= {f"edge_{name}": getattr(edges, name) for name in (*shared, "convex", "labels")}
    arrays |= {
        f"descriptor_{name}": getattr(found.descriptors, name)
        for name in ("frames", "radii", "normals", "coverage")
    }
    with replacing(folder.file("features.npz")) as stream:
        np.savez_compressed(
            stream,
            version=1,
            unit=found.unit or "",
            sigmas=found.space.sigmas,
            descriptor_vectors=found.descriptors.vectors(),
            **arrays,
        )
    further = {"convex": edges.convex, "curve": edges.labels}
    for name, part, values in (("corners.ply", corners, {}), ("edges.ply", edges, further)):
        if len(part):
            cloud = gs.Surface.from_points(part.points, part.normals, unit=found.unit)
            gs.write(
                folder.file(name),
                cloud,
                values={"scale": part.scales, "strength": part.strengths, **values},
            )
    save(draw_features(found.space, corners, edges), folder.file("features.png"))

# # From stations to a volume
#
# A yard is surveyed twice, before and after a stockpile is tipped on it. Each survey's stations are
# assembled and tied to the same five targets. Here a virtual scanner on a mast makes the scans.

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import Delaunay

import geoscale as gs
from geoscale.synthetic import look_at, scan

x, y = np.mgrid[-15:15:121j, -15:15:121j].reshape(2, -1)
ground = 5 * gaussian_filter(np.random.default_rng(0).normal(size=(121, 121)), 4).ravel()
pile = np.clip(2 - np.hypot(x, y) / 2.5, 0, None)  # a cone of 52.4 m³
faces = Delaunay(np.c_[x, y]).simplices
stations = [look_at(place) for place in ((-20, -20, 45), (25, -8, 45), (0, 26, 45))]


def survey(heights):
    yard = gs.Surface.from_mesh(np.c_[x, y, heights], faces)
    scans = [scan(yard, pose, noise=0.005, seed=k) for k, pose in enumerate(stations)]
    return [replace(each, pose=None, unit="m") for each in scans]


# The control file gives each target in the frame of a scan that saw it, and on the map. The north
# of T3 has two digits swapped.

origin = np.array([2683000, 1248000, 450])
rows = ["name,scan,x,y,z,east,north,height"]
for k, target in enumerate([(-13, -13, 1), (13, -12, 1), (12, 13, 2), (-12, 12, 1), (0, -14, 3)]):
    seen = stations[k % 3] @ (*target, 1)
    surveyed = origin + target + (0, 9 * (k == 3), 0)
    rows.append(
        ",".join([f"T{k}", str(k % 3), *(f"{each:.3f}" for each in (*seen[:3], *surveyed))])
    )
Path("control.csv").write_text("\n".join(rows))

# Assemble each survey, and tie it. The blunder is named and left out. The coordinate system needs
# the `lidar` extra.

groups = []
for heights in (ground, ground + pile):
    group = gs.assemble(survey(heights)).groups[0]
    tied = gs.georeference(group, "control.csv", crs="EPSG:2056")
    assert tied.rejected == ("T3",)
    groups.append(tied.group)
print(tied)
gs.write("yard.laz", tied.surface)
gs.plot.save(gs.plot.draw_stations(tied.group), "stations.png")

# A section through the pile and a grid of heights are in map coordinates too.

cut = gs.section(tied.group, origin, (0, -1, 0))
cut.save("profile.dxf")
gs.raster(tied.group, pixel="25 cm").save("heights.tif")
print(cut)

# Both surveys are on one map, so they need no registration.

changes = gs.compare(*groups, aligned=True)
print(changes)
assert abs(changes.fill / 52.36 - 1) < 0.01
gs.plot.save(gs.plot.draw_changes(changes), "changes.png")

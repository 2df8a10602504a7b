# # Inspect a part
#
# The model is a bracket, in millimetres. Yours would be a file, such as `"bracket.stl"`.

import numpy as np
from trimesh.creation import box, cylinder

import geoscale as gs

plate = box(bounds=[(0, 0, 0), (60, 40, 6)])
wall = box(bounds=[(0, 0.5, 6), (8, 30, 28)])
boss = cylinder(7, segment=[(44, 26, 6), (44, 26, 16)], sections=96)
model = gs.describe(gs.synthetic.merged([plate, wall, boss]))

# We scan it from three sides with 0.02 mm of noise, and save the points in metres, in the frame of
# the last camera.

clouds = []
for eye in (-70, 110, 90), (30, -110, 100), (150, 80, 90):
    view = gs.synthetic.look_at(eye, (30, 20, 10))
    scan = gs.synthetic.scan(model, view, shape=(170, 170), noise=0.02)
    clouds.append(scan.transformed(np.linalg.inv(view)).points)
points = np.vstack(clouds)


def as_scanned(points):
    return gs.Surface.from_points(points).transformed(view).points / 1000


# The units and the pose are found. The part passes on the sides that were seen.

report = gs.inspect(as_scanned(points), model, tolerance=0.1)
print(report, "with the factor", report.factor)
assert report.passed

# Now it gets a dent 0.5 mm deep and a bump 0.3 mm high.

for centre, height in ((24, 14, 6), -0.5), ((50, 8, 6), 0.3):
    points[:, 2] += height * np.exp(-np.square(points - centre).sum(axis=1) / 8)

report = gs.inspect(as_scanned(points), model, tolerance=0.1)
print(report, *report.regions, sep="\n")
assert np.allclose([each.peak for each in report.regions], [-0.5, 0.3], atol=0.06)
gs.plot.save(gs.plot.draw_inspection(report), "inspection.png")

# The command does the same for files, and writes a report with a 3D view:
# `geoscale inspect scans/ bracket.stl --tolerance 0.1 -o results`. It exits with 3 if a part fails.

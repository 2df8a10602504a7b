# # Inspect a part
#
# The model is a bracket, in millimetres. It was scanned from three sides with 0.02 mm of noise, and
# the points were saved in metres, in a camera's frame. The units and the pose are found.

import numpy as np

import geoscale as gs

model = gs.describe("data_samples/part/bracket.stl")
report = gs.inspect("data_samples/part/good.ply", model, tolerance=0.1)
print(report, "with the factor", report.factor)
assert report.passed

# It passes on the sides that were seen. The next has a dent 0.5 mm deep and a bump 0.3 mm high.

report = gs.inspect("data_samples/part/dented.ply", model, tolerance=0.1)
print(report, *report.regions, sep="\n")
assert np.allclose([each.peak for each in report.regions], [-0.5, 0.3], atol=0.06)
gs.plot.save(gs.plot.draw_inspection(report), "inspection.png")

# `geoscale inspect` does the same, and writes a report with a 3D view. It exits with 3 if a part
# fails.

# # Explore a scan's scale-space
#
# A scan has detail at many sizes. The scale-space smooths its normals ever more widely, and each
# corner belongs to the width at which it stands out most.

import numpy as np

import geoscale as gs

scan = gs.read("data_samples/boulder_000.ply")
space = gs.scale_space(scan)
print(scan)
print(space)

# The points never move. Only their normals change from level to level.

fine, coarse = space.normals(0), space.normals(-1)
turned = np.degrees(np.arccos(np.sum(fine * coarse, axis=1).clip(-1, 1)))
print(f"From the finest level to the coarsest, a normal turns by {np.median(turned):.0f}°.")

# Corners come strongest first. In the picture, each is a circle as wide as its scale.

corners, edges = gs.find_corners(space), gs.find_edges(space)
print(corners, edges)
gs.plot.save(gs.plot.draw_features(space, corners, edges), "features.png")

# No length was given, so the same scan in millimetres has the same corners.

in_mm = gs.find_corners(scan.transformed(np.diag([1000, 1000, 1000, 1])))
assert np.allclose(in_mm.scales[:10], 1000 * corners.scales[:10], rtol=0.01)

# A corner's descriptor is the normals on a disc around it, whose radius follows its scale.

ours = gs.describe(space)
gs.plot.save(gs.plot.draw_descriptors(ours), "descriptors.png")

# Corners of two scans are matched by their descriptors. The pose shows which matches are right.

theirs = gs.describe("data_samples/boulder_060.ply")
pose = gs.register(ours, theirs).transform
gs.plot.save(gs.plot.draw_matches(ours, theirs, gs.match(ours, theirs), pose), "matches.png")

# # Pick parts from a bin
#
# A robot needs the pose of each part in a bin, and which one to take first. The model here is a
# flanged bush in millimetres, and the scan is in metres, as a depth camera gives it.

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

import geoscale as gs

profile = [(6, 0), (20, 0), (20, 6), (11, 6), (11, 34), (6, 34), (6, 0)]
bush = gs.Surface.from_trimesh(trimesh.creation.revolve(profile, sections=64))

# With real data, the next lines are `scene = gs.read("depth.png", camera="camera.json")`. Four
# bushes lie on the floor of a bin, and the last one lies across the first.

placed = []
for position, degrees in [
    ((-25, -10, 0), (0, 0)),
    ((38, 30, 19), (100, 40)),
    ((30, -45, 34), (180, 0)),
    ((-46, -4, 46), (75, 170)),
]:
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xz", degrees, degrees=True).as_matrix()
    pose[:3, 3] = position
    placed.append(bush.transformed(pose))
floor = gs.Surface.from_trimesh(trimesh.creation.box(bounds=[(-95, -85, -3), (95, 85, 0)]))
in_metres = gs.synthetic.merged([floor, *placed]).transformed(np.diag([0.001, 0.001, 0.001, 1]))
camera = gs.synthetic.look_at((0, -0.12, 0.6))
scene = gs.synthetic.scan(in_metres, camera, shape=(240, 260), noise=0.0001)

# `factors` takes the model's units to the scene's. `hidden` is the share of a part that other
# things cover, so the part with the least is the one to take.

library = gs.Library({"bush": bush}, factors=0.001)
found = gs.recognize(scene, library)
for each in sorted(found, key=lambda each: each.hidden):
    print(f"{each.hidden:4.0%} hidden, at", each.transform[:3, 3].round(4))
assert len(found) == 4
gs.plot.save(gs.plot.draw_recognition(scene, library, found), "bin.png")

# The bush is the same at any turn about its axis, so each pose is one of many. `symmetry` says
# which motions are left to the gripper, in the model's frame.

first = min(found, key=lambda each: each.hidden)
print(first.symmetry, "about", first.symmetry.continuous.round(3))

# A part that is not in the bin is not found. What came nearest is kept, but is not to be trusted.

nut = trimesh.creation.annulus(8, 17, 14, sections=6)
nothing = gs.recognize(scene, gs.Library({"nut": nut}, factors=0.001))
assert not nothing
print(nothing.reason, nothing.candidates)

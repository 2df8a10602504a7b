# # From a frame to a floor plan
#
# One depth frame shows which way is up, and where the floor and the walls run behind the furniture.

import numpy as np
import trimesh
from PIL import Image

import geoscale as gs

folder = "data_samples/room"
scan = gs.read(f"{folder}/depth.png", camera=f"{folder}/camera.json", color=f"{folder}/photo.jpg")
room = gs.scene.layout(scan)
print(room, room.plan, sep="\n")
room.plan.save("plan.dxf")

# Each thing in it gets an upright box. A length after ≥ is that of a wall that leaves the picture.

boxes = gs.scene.boxes(room)
print(*boxes, sep="\n")
gs.plot.save(gs.plot.draw_layout(room, boxes), "layout.png")

# Now stand a golden ring on the box in the middle of the picture. The light is recovered
# from the frame's own shadows. This needs the `rays` extra.

base = min(boxes, key=lambda box: abs(box.transform[0, 3]))
ring = trimesh.creation.torus(0.2, 0.07)
on_edge = np.array(
    [[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, base.extents[2] / 2 + 0.27], [0, 0, 0, 1]]
)
gold = gs.reflectance.material("gold-paint")
inserted = gs.scene.insert(f"{folder}/photo.jpg", scan, ring, base.transform @ on_edge, gold)
assert inserted, inserted.reason
print(f"the light is uncertain by {inserted.uncertainty:.0%}")
Image.fromarray(inserted.image).save("inserted.png")

# # Recognise objects in clutter
#
# Four stones lie on a table. The library has three models: one is there twice, one once and one
# not at all. The fourth stone is none of them.

import geoscale as gs

names = "cobble", "flint", "slate"
library = gs.Library({name: f"data_samples/clutter/models/{name}.ply" for name in names})
scene = gs.read("data_samples/clutter/scene.ply")

found = gs.recognize(scene, library)
for each in found:
    print(each, "at", each.transform[:3, 3].round(3))
assert sorted(each.name for each in found) == ["cobble", "flint", "flint"]
gs.plot.save(gs.plot.draw_recognition(scene, library, found), "recognition.png")

# Describing the models is done once. A saved library is ready for the next scene, and a scene that
# holds none of them gives an empty list.

library.save("stones.npz")
nothing = gs.recognize("data_samples/boulder_000.ply", gs.Library.load("stones.npz"))
assert not nothing
print(nothing.reason)

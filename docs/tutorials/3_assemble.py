# # Assemble a mixed pile into meshes
#
# The folder holds nine scans of two stones, with nothing to say which is of which.

import geoscale as gs

scans = gs.read_all("data_samples")
assembly = gs.assemble(scans)
print(assembly)
assert [len(group.poses) for group in assembly.groups] == [6, 3]

groups = {f"group {number}": group for number, group in enumerate(assembly.groups, 1)}
gs.plot.save(gs.plot.draw_groups(scans, groups), "assembly.png")

# Each group gives its merged points, and a mesh in the scans' colours. The first stone was
# scanned all round, so its mesh is closed.

gs.write("boulder_points.ply", assembly.groups[0].surface())
meshes = [group.mesh() for group in assembly.groups]
print([mesh.is_watertight for mesh in meshes])
assert meshes[0].is_watertight
gs.write("boulder.glb", meshes[0], up=(0, -1, 0))  # a camera's y points down

# `show` makes a page in which the meshes can be turned. Without `path` it opens the browser, or
# displays in a notebook.

print(gs.show(assembly, path="report.html"))

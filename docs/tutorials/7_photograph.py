# # Start from a photograph
#
# With no scanner, the normals can be predicted. This needs the `normals` extra, and downloads
# DINOv2 the first time.

import geoscale as gs
from geoscale import reflectance

photo = gs.read_photo("data_samples/reflectance/photo.png")
true = gs.read_normal_map("data_samples/reflectance/normals.png", convention="opengl")
predicted = gs.normals.predict(photo, mask=true.mask)
gs.plot.save(gs.plot.draw_normals(photo, predicted), "prediction.png")

errors = gs.normals.errors(predicted, true)
print(f"The mean error is {errors.mean:.0f}°.")
assert errors.mean < 22

# A normal map serves wherever a surface does: it is integrated first.

print(gs.find_corners(predicted))
gs.plot.save(gs.plot.draw_scans([predicted.to_surface()]), "integrated.png")

# It also gives the shape for a decomposition, which refines it. Without a shape, `decompose` finds
# the object and predicts its normals itself.

red, green, blue = reflectance.decompose(photo, predicted).brdf.albedo()
print(f"The albedo is {red:.2f}, {green:.2f}, {blue:.2f}.")
assert red > green > blue

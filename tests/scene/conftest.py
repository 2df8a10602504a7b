import numpy as np
import pytest
from trimesh.creation import box

import geoscale as gs
from geoscale.surface.camera import centred_camera

SHAPE = 120, 160
#: The corners of a room, and of a cupboard, a crate and a carton on the crate.
BOUNDS = (
    ((0, 0, 0), (5, 4, 2.6)),
    ((4.5, 1.2, 0), (5, 2.2, 1.3)),
    ((2.6, 2.6, 0), (3.6, 3.4, 0.6)),
    ((2.9, 2.85, 0.6), (3.3, 3.15, 0.95)),
)


class Rendered:
    bounds, camera = np.array(BOUNDS), centred_camera(110, SHAPE)
    view = gs.synthetic.look_at((0.7, 0.8, 1.6), (4.5, 3.2, 0.7))

    def scan(self, parts=4, noise=0.0):
        meshes = [gs.Surface.from_trimesh(box(bounds=each)) for each in BOUNDS[:parts]]
        mesh = gs.synthetic.merged(meshes)
        return gs.synthetic.scan(mesh, self.view, shape=SHAPE, camera=self.camera, noise=noise)


@pytest.fixture(scope="session")
def room():
    return Rendered()


@pytest.fixture(scope="session")
def found(room):
    return gs.scene.layout(room.scan(noise=0.004))

"""Open3D and KISS-Matcher, each set up as it does best on these scans."""

import kiss_matcher
import numpy as np
import open3d as o3d

import geoscale as gs
from geoscale._types import Floats
from geoscale.surface.transforms import from_parts

#: For each set, in metres: the voxel size that is timed, then two more to take the best count from.
VOXELS = {
    "bunny": (0.005, 0.003, 0.002),
    "dragon": (0.003, 0.005, 0.002),
    "primesense": (0.005, 0.003, 0.008),
    "kitchen": (0.05, 0.03, 0.08),
}
FIELD_VOXELS = {"rooms": 0.05, "rooms-low": 0.05, "vehicle": 0.3, "terrestrial": 0.3}
_KISS_VOXEL = 0.3
_pipelines = o3d.pipelines.registration

Described = tuple[o3d.geometry.PointCloud, _pipelines.Feature]


def open3d_pose(source: gs.Surface, target: gs.Surface, voxel: float) -> Floats:
    """FPFH, mutual matches and RANSAC, then ICP."""
    return open3d_match(open3d_features(source, voxel), open3d_features(target, voxel), voxel)


def open3d_features(surface: gs.Surface, voxel: float) -> Described:
    return _described(thinned(surface, voxel), voxel)


def _described(cloud: o3d.geometry.PointCloud, voxel: float) -> Described:
    around = o3d.geometry.KDTreeSearchParamHybrid(5 * voxel, 100)
    return cloud, _pipelines.compute_fpfh_feature(cloud, around)


def open3d_match(source: Described, target: Described, voxel: float) -> Floats:
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    o3d.utility.random.seed(0)
    clouds, features = zip(source, target, strict=True)
    found = _pipelines.registration_ransac_based_on_feature_matching(
        *clouds,
        *features,
        mutual_filter=True,
        max_correspondence_distance=1.5 * voxel,
        checkers=[
            _pipelines.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            _pipelines.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
        ],
        criteria=_pipelines.RANSACConvergenceCriteria(100_000, 0.999),
    )
    return _icp(*clouds, found.transformation, voxel)


def kiss_pose(source: gs.Surface, target: gs.Surface, voxel: float) -> Floats:
    """KISS-Matcher's defaults, which expect its own voxel size and the sensor at the origin."""
    factor = _KISS_VOXEL / voxel
    eyes = _eye(source), _eye(target)
    clouds = [
        ((surface.points - eye) * factor).astype(np.float32)
        for surface, eye in zip((source, target), eyes, strict=True)
    ]
    matcher = kiss_matcher.KISSMatcher(kiss_matcher.KISSMatcherConfig(_KISS_VOXEL))
    found = matcher.estimate(*clouds)
    translation = np.ravel(found.translation) / factor + eyes[1] - found.rotation @ eyes[0]
    pose = from_parts(found.rotation, translation)
    # Point-to-plane ICP needs only the target's normals.
    return _icp(_downsampled(source, voxel), thinned(target, voxel), pose, voxel)


def _downsampled(surface: gs.Surface, voxel: float) -> o3d.geometry.PointCloud:
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(surface.points))
    return cloud.voxel_down_sample(voxel)


def thinned(surface: gs.Surface, voxel: float) -> o3d.geometry.PointCloud:
    cloud = _downsampled(surface, voxel)
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(2 * voxel, 30))
    cloud.orient_normals_towards_camera_location(_eye(surface))
    return cloud


def _eye(surface: gs.Surface) -> Floats:
    """The sensor's position; for an orthographic one, a metre back along its rays."""
    sensor = surface.sensor
    return (
        surface.points[::100].mean(axis=0) - sensor.vector if sensor.orthographic else sensor.vector
    )


def _icp(
    source: o3d.geometry.PointCloud, target: o3d.geometry.PointCloud, pose: Floats, voxel: float
) -> Floats:
    method = _pipelines.TransformationEstimationPointToPlane()
    for reach in (1.5 * voxel, 0.5 * voxel):
        pose = _pipelines.registration_icp(source, target, reach, pose, method).transformation
    return np.array(pose)


def open3d_detect(scene: Described, model: Described, voxel: float) -> Floats:
    """One pose for a model: strictly mutual matches, RANSAC with a check on normals, and ICP."""
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    o3d.utility.random.seed(0)
    pairs = _pipelines.correspondences_from_features(model[1], scene[1], True, 0.0)
    found = _pipelines.registration_ransac_based_on_correspondence(
        model[0],
        scene[0],
        pairs,
        1.5 * voxel,
        checkers=[
            _pipelines.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            _pipelines.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
            _pipelines.CorrespondenceCheckerBasedOnNormal(np.radians(30)),
        ],
        criteria=_pipelines.RANSACConvergenceCriteria(300_000, 0.999),
    )
    return _icp(model[0], scene[0], found.transformation, voxel)


def open3d_distances(scene: gs.Surface, model: Described, pose: Floats) -> Floats:
    """From each point of the placed model to the whole scan. Those near enough are its fitness."""
    placed = o3d.geometry.PointCloud(model[0]).transform(pose)
    whole = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(scene.points))
    return np.asarray(placed.compute_point_cloud_distance(whole))


def open3d_averaged(surface: gs.Surface, voxel: float) -> Described:
    """FPFH on normals that are averaged from the full resolution, which does best in clutter."""
    points, normals = map(o3d.utility.Vector3dVector, surface.samples[:2])
    cloud = o3d.geometry.PointCloud(points)
    cloud.normals = normals
    return _described(cloud.voxel_down_sample(voxel).normalize_normals(), voxel)

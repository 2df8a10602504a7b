import struct

import laspy
import numpy as np
import pyproj
import pytest

import geoscale as gs

POINTS = (np.random.default_rng(0).random((300, 3)) * 100 + (5e5, 4e6, 0)).round(2)


def las_file(path, point_format=1, records=(), extended=(), **fields):
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = [0.01] * 3, [5e5, 4e6, 0]
    header.vlrs.extend(records)
    if "range" in fields:
        header.add_extra_dim(laspy.ExtraBytesParams("range", "f4"))
    file = laspy.LasData(header)
    file.x, file.y, file.z = POINTS.T
    for name, values in fields.items():
        file[name] = values
    if extended:
        file.evlrs = laspy.vlrs.vlrlist.VLRList(extended)
    file.write(path)
    return path


def key_records(keys):
    """A double is the first of the doubles."""
    entries = [(key, 34736, 1, 0) if isinstance(v, float) else (key, 0, 1, v) for key, v in keys]
    doubles = [value for _, value in keys if isinstance(value, float)]
    contents = {
        34735: np.array([(1, 1, 0, len(keys)), *entries], "<u2").tobytes(),
        34736: np.array(doubles, "<f8").tobytes(),
    }
    return [laspy.VLR("LASF_Projection", id, "", data) for id, data in contents.items() if data]


@pytest.mark.parametrize("point_format", [1, 3, 6, 8])
def test_every_dimension_is_written_as_it_was_read(tmp_path, point_format):
    random, fields = np.random.default_rng(1), {"range": np.arange(300, dtype="f4") / 3}
    for each in list(laspy.PointFormat(point_format).dimensions)[3:]:
        fields[each.name] = random.integers(0, min(each.max, 65535), 300, endpoint=True)
    fields |= {"withheld": np.arange(300) >= 290, "gps_time": 3e8 + random.random(300)}
    scan = gs.read(las_file(tmp_path / "a.las", point_format, **fields))
    gs.write(tmp_path / "b.ply", scan)
    gs.write(tmp_path / "c.laz", tmp_path / "b.ply")
    file = laspy.read(tmp_path / "c.laz")
    assert (file.point_format.id, file.header.global_encoding.gps_time_type) == (point_format, 0)
    assert file.header.scales.tolist() == [0.01] * 3
    np.testing.assert_allclose(file.xyz, POINTS[:290], rtol=0, atol=1e-8)
    for name, values in fields.items():
        np.testing.assert_array_equal(file[name], values[:290], err_msg=name)


def test_other_programs_names_become_dimensions_if_they_fit(tmp_path):
    values = {"scalar_Classification": [2.0, 6.0], "GpsTime": [0.5, 1.5], "user_data": [1, 999]}
    gs.write(tmp_path / "a.las", gs.Surface.from_points(POINTS[:2], values=values))
    file = laspy.read(tmp_path / "a.las")
    assert (list(file.classification), list(file.gps_time)) == ([2, 6], [0.5, 1.5])
    assert list(file.original_user_data) == [1, 999]


@pytest.mark.parametrize("size", [1e-6, 1, 1e4])
def test_coordinates_are_rounded_far_below_their_extent(tmp_path, size):
    points = np.random.default_rng(0).random((50, 3)) * size + 500 * size
    gs.write(tmp_path / "a.las", points)
    assert np.abs(gs.read(tmp_path / "a.las").points - points).max() <= min(1e-6 * size, 1e-4)


@pytest.mark.parametrize(
    ("keys", "crs", "height"),
    [
        ([(1024, 1), (3072, 32632), (3076, 9001)], "EPSG:32632", 1),
        ([(1024, 1), (3072, 2263), (4096, 5703)], "EPSG:2263+5703", 3937 / 1200),
        ([(1024, 1), (3072, 32632), (4099, 9002)], "GeoTIFF:", 0.3048),
        ([(1024, 1), (3072, 32767), (3076, 9002), (3080, -120.5)], "GeoTIFF:", 1),
    ],
)
def test_geotiff_keys_are_obeyed_and_written_again(tmp_path, keys, crs, height):
    scan = gs.read(las_file(tmp_path / "a.las", records=key_records(keys)))
    assert scan.crs.startswith(crs)
    np.testing.assert_allclose(scan.points, POINTS * (1, 1, height))
    gs.write(tmp_path / "b.las", scan)
    assert gs.read(tmp_path / "b.las").crs == scan.crs
    file = laspy.read(tmp_path / "b.las")
    np.testing.assert_allclose(file.xyz, POINTS)
    written = {key.id: key.value_offset for key in file.vlrs.get("GeoKeyDirectoryVlr")[0].geo_keys}
    assert written[3072] == dict(keys)[3072]


def wkt_record(code):
    return laspy.vlrs.known.WktCoordinateSystemVlr(pyproj.CRS(code).to_wkt())


def test_wkt_after_the_points_is_found(tmp_path):
    scan = gs.read(las_file(tmp_path / "a.laz", 6, extended=[wkt_record(32632)]))
    assert scan.crs == pyproj.CRS(32632).to_wkt()


@pytest.mark.parametrize("records", [[wkt_record(4326)], key_records([(1024, 2), (2048, 4326)])])
def test_degrees_are_not_taken_for_lengths(tmp_path, records):
    with pytest.raises(gs.InputError, match=r"a\.las: its x and y are degrees"):
        gs.read(las_file(tmp_path / "a.las", records=records))


def test_colours_of_8_bits_are_known_by_their_range(tmp_path):
    scan = gs.read(las_file(tmp_path / "a.las", 2, red=np.full(300, 200)))
    assert (scan.colors.dtype, scan.colors[0].tolist()) == (np.uint8, [200, 0, 0])


@pytest.mark.parametrize("point_format", [3, 7])
def test_a_damaged_laz_is_named_without_a_panic(tmp_path, point_format, capfd):
    path = las_file(tmp_path / "a.laz", point_format)
    data = path.read_bytes()
    (start,) = struct.unpack_from("<I", data, 96)
    (table,) = struct.unpack_from("<q", data, start)
    items = start - 6 * (3 if point_format == 3 else 2)
    # The count of records, of items, an item's size, and the table's place and size.
    for at, junk in [(102, 255), (items - 2, 0), (items + 2, 0), (start, 0), (table + 6, 255)]:
        path.write_bytes(data[:at] + bytes([junk] * 2) + data[at + 2 :])
        with pytest.raises(gs.InputError, match=r"a\.laz: it is .*damaged"):
            gs.read(path)
    path.write_bytes(data[: start + 10] + b"\x7f\x7f" + data[start + 12 :])
    with pytest.raises(gs.InputError, match="outside its header's bounds"):
        gs.read(path)
    assert capfd.readouterr().err == ""

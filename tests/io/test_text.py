import numpy as np
import pytest

import geoscale as gs

POINTS = [[1.5, -2.25, 3.0], [4.0, 5.5, -0.125], [1007.0, 8.0, 9.75]]


def read(tmp_path, text, name="a.xyz"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return gs.read(tmp_path / name)


def lines(form, newline="\n"):
    return "".join(form.format(*point) + newline for point in POINTS)


@pytest.mark.parametrize(
    "text",
    [
        lines("{} {} {}"),
        lines("{},{},{}", "\r\n"),
        lines("{}, {}, {}", "\r"),
        lines("{};{};{};"),
        lines("{}\t{}\t{}").rstrip(),
        lines("  {:12.4f}{:12.4f}{:12.4e}  "),
        lines('"{}","{}","{}"'),
        lines("{};{};{}").replace(".", ","),
        lines("{} {} {}").replace(".", ","),
        lines("{} {} {}", "\n\n# a comment\n"),
        lines("{},{},{}", "\n,,\n"),
        lines("{} {} {} 0.5 0.25 17 4 4"),
        "\ufeffX,Y,Z\n" + lines("{},{},{}"),
        "Site survey, hall 2\nExported 2026-01-05\n\nx [m];y [m];z [m]\n" + lines("{};{};{}"),
        "//X Y Z Scalar_field\n3\n" + lines("{} {} {} 9"),
        "3\n" + lines("{} {} {}"),
        "2\n1.5 -2.25 3\n4 5.5 -.125\n1\n1007 8 9.75\n",
        "name,z,y,x,note\n" + lines('"P 1, left",{2},{1},{0},'),
        ",x,y,z\n" + lines("1,{},{},{}"),
        "x,y,z\n" + lines("{},{},{}") + "1,,3\n",
    ],
)
def test_points_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text).points.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4\n" + lines("{} {} {}"), "promises 4 points and has 3"),
        (lines("{} {} {}") + "1.0 2.0\n", "line 4 has 2 fields"),
        (lines("{} {} {}") + "1 2 3 4\n", "line 4 has 4 fields"),
        (lines("{},{},{}") + "Total,1,2\n", "line 4 has 'Total'"),
        (lines("{:,};{};{}"), "line 3 has '1,007.0'"),
        ("1.5;2;3\n1,007;8;9\n", "mixes decimal points with commas"),
        ("1,05,2,5,3,0\n4,5,-0,5,6,0\n", "both separators and decimal marks"),
        ("".join(f"{n} 0.5 1.5 {n * n}\n" for n in range(9)), "first column counts the rows"),
        ("x,y,z,x\n" + lines("{},{},{},1"), "header"),
        ("1.5 2.O 3.0\n" + lines("{} {} {}"), "line 1 has '2.O'"),
        ("x,y\n1,2\n", "three numbers"),
        (lines("{} {} {}").encode("utf-16"), "UTF-16"),
    ],
)
def test_what_is_ambiguous_or_damaged_is_named(tmp_path, text, message):
    with pytest.raises(gs.InputError, match=f"a.xyz: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("extra", "has"),
    [
        ("0.5", {"intensities"}),
        ("0 0.6 0.8", {"given_normals"}),
        ("10 20 30", {"colors"}),
        ("10 20 30 255", {"colors"}),
        ("-1613 10 20 30", {"intensities", "colors"}),
        ("10 20 30 0 0.6 0.8", {"colors", "given_normals"}),
    ],
)
def test_unnamed_columns_are_known_by_their_values(tmp_path, extra, has):
    scan = read(tmp_path, lines("{} {} {} " + extra), "a.pts")
    assert {
        name
        for name in ("intensities", "colors", "given_normals")
        if getattr(scan, name) is not None
    } == has
    assert "colors" not in has or (scan.colors == (10, 20, 30)).all()
    assert "given_normals" not in has or np.allclose(scan.given_normals, (0, 0.6, 0.8))


@pytest.mark.parametrize(
    "text",
    [
        "Point,East,North,Elev\n" + lines("7,{},{},{}"),
        "P;N;E;H;Code\n" + lines("7;{1};{0};{2};oak"),
        "id,X Coordinate,Y Coordinate,Z Coordinate\n" + lines("7,{},{},{}"),
        "frame x_pos y_pos z_pos\n" + lines("7 {} {} {}"),
        "height,Easting (m),Northing (m),Z (m)\nm,m,m,m\n" + lines("7,{},{},{}"),
        "# columns: x [mm] y [mm] z [mm]\n" + lines("{} {} {}"),
        "x,y,z,450,550,650\n" + lines("{},{},{},0.1,0.2,0.3"),
        '"x" "y" "z"\n"1" 1.5 -2.25 3\n"2" 4 5.5 -.125\n"3" 1007 8 9.75\n',
        "Hall 2,,\n" + lines("{},{},{}"),
        "Hall survey 2026\n" + lines("{} {} {}"),
        "# made by hand\n" + lines("{} {} {}"),
    ],
)
def test_a_header_is_obeyed_and_a_title_is_not_one(tmp_path, text):
    assert read(tmp_path, text).points.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Punkt,Rechts,Hoch,Höhe\n" + lines("7,{},{},{}"), "'Punkt', 'Rechts', 'Hoch'"),
        ("# lat lon h\n" + lines("{} {} {}"), "'lat', 'lon', 'h'"),
        ("a b c\n\n" + lines("{} {} {}"), "'a', 'b', 'c'"),
        ("0,1,2\n" + lines("{},{},{}"), "'0', '1', '2'"),
        (",0,1,2\n" + lines("7,{},{},{}"), "'', '0', '1', '2'"),
        ("3 .5 .5 .5\n9 .1 .2 .3\n4 .7 .8 .9\n", "could be x, or a point's number"),
        ("".join(f"{n * n / 7} 1.5 2.5 3.5\n" for n in range(12)), "number or time"),
        (lines("{} {} {} 10 20 30 40"), "colours could start in column 4 or 5"),
        ("1.5 2.O 3.0 4.5\n" + lines("{} {} {} 4.5"), "line 1 has '2.O'"),
    ],
)
def test_columns_that_are_not_understood_are_named(tmp_path, text, message):
    with pytest.raises(gs.InputError, match=f"a.xyz: .*{message}"):
        read(tmp_path, text)


def test_other_columns_become_values(tmp_path):
    scan = read(tmp_path, "Name;x;y;z;GPS time;Note\n12;1;2;3;0,5\n12a;4;5;6;n/a;old oak\n")
    assert scan.values["Name"].tolist() == ["12", "12a"]
    assert scan.values["Note"].tolist() == ["", "old oak"]
    np.testing.assert_array_equal(scan.values["GPS time"], [0.5, np.nan])
    scan = read(tmp_path, lines("{} {} {} 10 20 30 0.25"))
    assert (scan.colors[0].tolist(), scan.values["column_7"][0]) == ([10, 20, 30], 0.25)

"""The records in a LAS header: its coordinate system, our notes, and signs of damage.

The sizes and offsets are those of ASPRS's LAS 1.4 and of the LASzip specification.
"""

import struct
from typing import Any, BinaryIO

from geoscale.errors import InputError
from geoscale.io.notes import Notes, read_notes
from geoscale.surface.crs import GeoKeys, as_wkt, crs_from_keys, keys_of, needs_keys

#: The user ID of the records that hold a coordinate system.
_PROJECTION = "LASF_Projection"
#: The record ID of its well-known text.
_WKT = 2112
#: The record ID of its GeoTIFF keys.
_KEYS = 34735
#: The record ID of the numbers that those keys point to.
_DOUBLES = 34736
#: The record ID of the text that they point to.
_TEXT = 34737
_OURS = "geoscale"
#: What GPS times count from, by the header's flag: their week's start, or 10⁹ s after GPS's.
TIME_KINDS = "week", "adjusted standard"
#: The bytes before the content of a record.
_RECORD_HEADER = 54
#: The bytes before the content of an extended record.
_EXTENDED_HEADER = 60
#: The most bytes in a record that is not extended.
_LONGEST_RECORD = 65535
#: Where the number of items is in LASzip's record; each has a type, a size and a version.
_LAZ_ITEMS = 32


def check_counts(start: bytes, size: int) -> None:
    """laspy reads as many records as a header counts, whether they are there or not."""
    if start[:4] != b"LASF":
        raise InputError("it does not start like a LAS file")
    points_at, records = struct.unpack_from("<II", start, 96)
    extended_at, extended = struct.unpack_from("<QI", start, 235) if start[25] >= 4 else (0, 0)
    if points_at > size or records * _RECORD_HEADER > points_at:
        raise InputError(f"it is truncated or damaged: its header promises {records:,} records")
    if extended and extended_at + extended * _EXTENDED_HEADER > size:
        raise InputError("it is truncated: the records after its points are not there")


def check_compression(lazrs: Any, header: Any, stream: BinaryIO, size: int) -> None:
    """lazrs panics or aborts where LASzip's record or its table of chunks is damaged."""
    records = header.vlrs.get("LasZipVlr")
    form = header.point_format
    expected = lazrs.LazVlr.new_for_compression(form.id, form.num_extra_bytes).record_data()
    if not records or _items(records[0].record_data) != _items(expected):
        raise InputError("it is damaged: its LASzip record does not describe its points")
    position = stream.tell()
    stream.seek(header.offset_to_point_data)
    (table_at,) = struct.unpack("<q", stream.read(8))
    if table_at == -1:  # A writer that could not seek has put the offset last.
        stream.seek(size - 8)
        (table_at,) = struct.unpack("<q", stream.read(8))
    # The first version of LASzip has no chunks.
    if records[0].record_data[0] != 1:
        if not header.offset_to_point_data < table_at <= size - 8:
            raise InputError("it is truncated or damaged: its table of chunks is not there")
        stream.seek(table_at + 4)
        if (chunks := int.from_bytes(stream.read(4), "little")) * form.size > size:
            raise InputError(f"it is damaged: it promises {chunks:,} chunks")
    stream.seek(position)


def _items(record: bytes) -> list[tuple[int, ...]]:
    (count,) = struct.unpack_from("<H", record, _LAZ_ITEMS)
    return [struct.unpack_from("<HH", record, _LAZ_ITEMS + 2 + 6 * item) for item in range(count)]


def _contents(header: Any, owner: str) -> dict[int, bytes]:
    records = [*header.vlrs, *(header.evlrs or [])]
    return {each.record_id: each.record_data_bytes() for each in records if each.user_id == owner}


def notes_in(header: Any) -> Notes | None:
    text = b"".join(_contents(header, _OURS).values()).decode("ascii", "replace")
    return read_notes(text.splitlines())


def crs_in(header: Any) -> str | None:
    """The WKT or the GeoTIFF keys; if there are both, those that the header's flag chooses."""
    records = _contents(header, _PROJECTION)
    wkt = records.get(_WKT, b"").decode(errors="replace").strip("\0' \r\n") or None
    coded = crs_from_keys(_keys(records)) if _KEYS in records else None
    return wkt or coded if header.global_encoding.wkt else coded or wkt


def _keys(records: dict[int, bytes]) -> GeoKeys:
    """After a header, a key is its number, its value's record, a count, and a value or offset."""
    keys: GeoKeys = {}
    for at in range(8, len(records[_KEYS]) - 7, 8):
        key, place, count, value = struct.unpack_from("<4H", records[_KEYS], at)
        content = records.get(place, b"")
        if place == _TEXT:
            keys[key] = content[value : value + count].decode("latin-1").rstrip("|\0")
        elif place == _DOUBLES and len(content) >= 8 * (value + count):
            keys[key] = list(struct.unpack_from(f"<{count}d", content, 8 * value))
        elif key and not place:
            keys[key] = value
    return keys


def new_header(laspy: Any, point_format: int, crs: str | None, notes: list[str]) -> Any:
    """LAS 1.2 with GeoTIFF keys where those will do for an old point format, or else 1.4."""
    keys = keys_of(crs) if crs and point_format < 6 else None
    wkt = as_wkt(crs) if crs and not keys and not needs_keys(crs) else None
    is_new = point_format >= 6 or wkt is not None
    header = laspy.LasHeader(point_format=point_format, version="1.4" if is_new else "1.2")
    header.generating_software = _OURS
    header.global_encoding.wkt = is_new
    records = key_records(keys) if keys else {_WKT: wkt.encode() + b"\0"} if wkt else {}
    header.vlrs.extend(laspy.VLR(_PROJECTION, key, "", value) for key, value in records.items())
    text = "\n".join(notes).encode()
    for number, start in enumerate(range(0, len(text), _LONGEST_RECORD)):
        header.vlrs.append(laspy.VLR(_OURS, number, "notes", text[start : start + _LONGEST_RECORD]))
    return header


def key_records(keys: GeoKeys) -> dict[int, bytes]:
    records = {_KEYS: struct.pack("<4H", 1, 1, 0, len(keys)), _DOUBLES: b"", _TEXT: b""}
    for key, value in sorted(keys.items()):
        if isinstance(value, str):
            entry = _TEXT, len(value) + 1, len(records[_TEXT])
            records[_TEXT] += value.encode("latin-1") + b"|"
        elif isinstance(value, list):
            entry = _DOUBLES, len(value), len(records[_DOUBLES]) // 8
            records[_DOUBLES] += struct.pack(f"<{len(value)}d", *value)
        else:
            entry = 0, 1, value
        records[_KEYS] += struct.pack("<4H", key, *entry)
    return {key: content for key, content in records.items() if content}

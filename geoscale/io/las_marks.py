"""The marks by which a LAS file's extra dimensions say that a point has no value.

A marked value is read as NaN. The mark stays in the scan's `field_notes`, with the type, scale and
offset that it is a raw number of, so that the dimension is written again as it was.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Mark(NamedTuple):
    no_data: list[float]  #: for each element, before the scale and the offset
    dtype: str
    scales: list[float] | None
    offsets: list[float] | None

    def missing(self, raw: NDArray[Any]) -> NDArray[np.bool_]:
        return raw == np.array(self.no_data, self.dtype)

    def decoded(self, raw: NDArray[Any]) -> NDArray[Any]:
        """With NaN for the mark; but identifiers of 64 bits, which no float holds, as they are."""
        if self.scales is None and raw.dtype.kind != "f" and raw.itemsize == 8:
            return raw
        values = raw if self.scales is None else raw * np.array(self.scales) + self.offsets
        return np.where(self.missing(raw), np.nan, values)

    def encoded(self, values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype == self.dtype and values.dtype.kind != "f":
            return values
        raw = values if self.scales is None else (values - self.offsets) / np.array(self.scales)
        raw = raw if np.dtype(self.dtype).kind == "f" else raw.round()
        with np.errstate(all="ignore"):
            return np.where(np.isnan(values), self.no_data, raw).astype(self.dtype)

    def holds(self, values: NDArray[Any]) -> bool:
        """Whether the values come back as they are, which they may not once they are changed."""
        if values.dtype.kind not in "uif" or values[0].size != len(self.no_data):
            return False
        return np.array_equal(self.decoded(self.encoded(values)), values, equal_nan=True)


def marks_in(header: Any) -> dict[str, Mark]:
    """By the name of each extra dimension that has one."""
    marks = {}
    for entry in _descriptions(header):
        # Type 0 is plain bytes, whose count takes the place of the flags.
        if entry.data_type and entry.no_data is not None:
            dimension = header.point_format.dimension_by_name(entry.format_name())
            scales, offsets = (
                None if each is None else each.tolist()
                for each in (dimension.scales, dimension.offsets)
            )
            marks[dimension.name] = Mark(
                entry.no_data.tolist(), entry.dtype().base.str, scales, offsets
            )
    return marks


def mark_of(notes: dict[str, Any]) -> Mark | None:
    """The mark among a field's notes, if there is one."""
    return Mark(*map(notes.__getitem__, Mark._fields)) if set(Mark._fields) <= set(notes) else None


def state_marks(header: Any, marks: dict[str, Mark]) -> None:
    for entry in _descriptions(header):
        if mark := marks.get(entry.format_name()):
            entry.no_data = mark.no_data
            # laspy cannot find the least and the greatest value of such a dimension.
            entry.options &= ~(entry.MIN_BIT_MASK | entry.MAX_BIT_MASK)


def _descriptions(header: Any) -> list[Any]:
    records = header.vlrs.get("ExtraBytesVlr")
    return [entry for record in records[:1] for entry in record.extra_bytes_structs]

"""Eight numbers that a kernel treats as one, in a vector register.

numba vectorises long loops only. These are for short rows, such as a sample's neighbours. LLVM
splits them into whatever registers the processor has.

Lanes can be added to, subtracted from and multiplied by other lanes, or by a number on their right.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
#: The first lane counts as the least unless another is less by this many of the last bit, which is
#: 4 to 8 parts in a million.
_HEAD_START = 64
#: A kernel calls such a function without its first argument, which numba's own types do not allow.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _Lanes(numba.types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))  # type: ignore[no-untyped-call]


def _is_table(kind: Any) -> bool:
    return isinstance(kind, numba.types.Array) and (kind.ndim, kind.layout) == (2, "C")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the row `arguments[1]` of the table `arguments[0]`."""
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], numba.intp)
    first = builder.gep(table.data, [builder.mul(row, row.type(LANES))])
    vector = context.get_value_type(_Lanes(signature.args[0].dtype))
    return builder.bitcast(first, vector.as_pointer())


@_intrinsic
def lanes(typing: Any, table: Any, row: Any) -> Any:
    """A row of a contiguous (n, `LANES`) array of floats."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_Lanes(table.dtype)(table, row), build) if _is_table(table) else None


@_intrinsic
def put_lanes(typing: Any, table: Any, row: Any, values: Any) -> Any:
    """Set a row of such an array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    fits = _is_table(table) and values == _Lanes(table.dtype)
    return (numba.void(table, row, values), build) if fits else None


@_intrinsic
def least_lane(typing: Any, values: Any) -> Any:
    """The place of the least of some 32-bit floats that are not negative. Near ties go to lane 0.

    Such floats sort as their bits do, and the last three bits are replaced by the place.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = ir.IntType(32)
        vector = ir.VectorType(integer, LANES)
        keys = builder.and_(builder.bitcast(arguments[0], vector), vector([-LANES] * LANES))
        keys = builder.add(keys, vector([-_HEAD_START, *range(1, LANES)]))
        least = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(integer, [vector]),
            f"llvm.vector.reduce.smin.v{LANES}i32",
        )
        place = builder.and_(builder.call(least, [keys]), integer(LANES - 1))
        return builder.zext(place, ir.IntType(64))

    return (numba.uint64(values), build) if values == _Lanes(numba.float32) else None


def _define(operation: Any, instruction: str) -> None:
    def result(ours: Any, theirs: Any) -> Any:
        fits = isinstance(ours, _Lanes) and (
            theirs == ours or isinstance(theirs, numba.types.Float)
        )
        return ours if fits else None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ours, theirs = arguments
        if signature.args[1] != signature.args[0]:
            number = context.cast(builder, theirs, signature.args[1], signature.args[0].dtype)
            theirs = ours.type(None)
            for lane in range(LANES):
                theirs = builder.insert_element(theirs, number, ir.IntType(32)(lane))
        return getattr(builder, instruction)(ours, theirs, flags=["contract"])

    type_callable(operation)(lambda context: result)
    for other in (_Lanes, numba.types.Float):
        lower_builtin(operation, _Lanes, other)(build)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")

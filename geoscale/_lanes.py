"""Several numbers that a kernel treats as one, in a vector register.

numba vectorises only long loops that read memory in order. Lanes serve the others: a batch of
queries that look things up, or a sample's few neighbours. LLVM splits them into whatever registers
the processor has.

Lanes take Python's operators, `abs`, `min`, `max`, `math.sqrt` and `math.floor`, lane by lane. A
plain number counts as the same in every lane. So the functions of `surface.vectors` take vectors of
lanes too.

This rests on numba's internals, so `tests/test_lanes.py` checks each operation against NumPy.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

#: The 64-bit numbers that a register holds.
LANES = 8
#: The 32-bit numbers that a register holds.
WIDE = 16
Lanes: TypeAlias = Any
#: A 3-vector in each lane.
Vectors: TypeAlias = tuple[Lanes, Lanes, Lanes]

#: The bytes in two lines of the cache, which a processor fetches together.
_LINES = 128
#: The first lane counts as the least unless another is less by this many of the last bit, which is
#: 4 to 8 parts in a million.
_HEAD_START = 64
#: A kernel calls such a function without its first argument, which numba's own types do not allow.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An empty array whose lanes each lie in one line of the cache, which halves the loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + _LINES, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % _LINES)


class _Lanes(numba.types.Type):
    def __init__(self, dtype: Any, width: int = LANES) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Lanes({dtype}, {width})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))  # type: ignore[no-untyped-call]


def _is_float(dtype: Any) -> bool:
    return isinstance(dtype, numba.types.Float)


def _is_table(kind: Any) -> bool:
    return isinstance(kind, numba.types.Array) and kind.layout == "C"


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """One of LLVM's own functions. It completes the name from the types."""
    kind = ir.FunctionType(result, [each.type for each in arguments])
    suffix = ".".join(str(each) for each in (result, *kind.args)).translate(_IN_NAMES)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)


_IN_NAMES = str.maketrans("", "", "<> *")


def _repeated(builder: Any, number: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, width)(None), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, width)([0] * width))


def _converted(context: Any, builder: Any, value: Any, kind: Any, wanted: _Lanes) -> Any:
    """Lanes or a plain number, as lanes of some kind."""
    if not isinstance(kind, _Lanes):
        return _repeated(builder, context.cast(builder, value, kind, wanted.dtype), wanted.width)
    if kind == wanted:
        return value
    vector = context.get_value_type(wanted)
    if kind.dtype == numba.boolean:
        return (builder.uitofp if _is_float(wanted.dtype) else builder.zext)(value, vector)
    if _is_float(kind.dtype) != _is_float(wanted.dtype):
        return (builder.sitofp if _is_float(wanted.dtype) else builder.fptosi)(value, vector)
    casts = (builder.fptrunc, builder.fpext)
    casts = casts if _is_float(kind.dtype) else (builder.trunc, builder.sext)
    return casts[wanted.dtype.bitwidth > kind.dtype.bitwidth](value, vector)


def _common(*kinds: Any) -> _Lanes | None:
    """The lanes that can hold some others. A plain number changes them only into floats."""
    own = [each for each in kinds if isinstance(each, _Lanes)]
    numbers = _Lanes, numba.types.Number, numba.types.Boolean
    if not own or not all(isinstance(each, numbers) for each in kinds):
        return None
    widest = max(own, key=lambda each: (_is_float(each.dtype), getattr(each.dtype, "bitwidth", 1)))
    if not _is_float(widest.dtype) and any(map(_is_float, kinds)):
        return _Lanes(numba.float64, widest.width)
    return widest


def _elements(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """numba's structure for an array, which has its `data` and its `nitems`."""
    return context.make_array(kind)(context, builder, array)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: _Lanes) -> Any:
    """Of the row `arguments[1]` of the table `arguments[0]`, whose rows are as long as `kind`."""
    table = _elements(context, builder, signature.args[0], arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], numba.intp)
    first = builder.gep(table.data, [builder.mul(row, row.type(kind.width))])
    return builder.bitcast(first, context.get_value_type(kind).as_pointer())


def _loader(width: int) -> Callable[..., Any]:
    def load(typing: Any, table: Any, row: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, signature, arguments, signature.return_type)
            return builder.load(address, align=4)

        return (_Lanes(table.dtype, width)(table, row), build) if _is_table(table) else None

    return _intrinsic(load)


#: `lanes(table, row)`: a row of a contiguous array, which is read as (n, `LANES`) or (n, `WIDE`).
lanes, wide_lanes = _loader(LANES), _loader(WIDE)


@_intrinsic
def put_lanes(typing: Any, table: Any, row: Any, values: Any) -> Any:
    """Set a row of such an array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = _Lanes(table.dtype, values.width)
        stored = _converted(context, builder, arguments[2], values, kind)
        builder.store(stored, _address(context, builder, signature, arguments, kind), align=4)

    return (numba.void(table, row, values), build) if _is_table(table) else None


def _span(builder: Any, array: Any, start: Any, count: int) -> tuple[Any, Any, Any]:
    """The address of `count` elements from `start` on, whether the array has all, and which it has.

    Without AVX-512 a mask costs several times the load or store, so only the last span uses one.
    """
    steps, left = ir.VectorType(_INT64, count)(list(range(count))), builder.sub(array.nitems, start)
    vector = ir.VectorType(array.data.type.pointee, count)
    address = builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())
    present = builder.icmp_signed("<", steps, _repeated(builder, left, count))
    return address, builder.icmp_signed(">=", left, _INT64(count)), present


@_intrinsic
def rows_from(typing: Any, array: Any, first: Any) -> Any:
    """The `LANES` vectors of a contiguous (n, 3) array from the `first` on; zeros past its end."""
    kind = numba.types.UniTuple(_Lanes(array.dtype), 3)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = _elements(context, builder, array, arguments[0])
        start = builder.mul(context.cast(builder, arguments[1], first, numba.intp), _INT64(3))
        address, is_whole, present = _span(builder, table, start, 3 * LANES)
        zeros = ir.VectorType(table.data.type.pointee, 3 * LANES)(None)
        block = cgutils.alloca_once(builder, zeros.type)
        with builder.if_else(is_whole, likely=True) as (whole, partial):
            with whole:
                builder.store(builder.load(address, align=4), block)
            with partial:
                mask = _INT32(4), present, zeros
                builder.store(_call(builder, "masked.load", zeros.type, address, *mask), block)
        picks = (ir.VectorType(_INT32, LANES)(list(range(k, 3 * LANES, 3))) for k in range(3))
        loaded = builder.load(block)
        return context.make_tuple(
            builder, kind, [builder.shuffle_vector(loaded, loaded, each) for each in picks]
        )

    return (kind(array, first), build) if _is_table(array) else None


@_intrinsic
def put_from(typing: Any, array: Any, first: Any, values: Any) -> Any:
    """Set the elements of a contiguous array from the `first` on, as far as it goes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = _elements(context, builder, array, arguments[0])
        start = context.cast(builder, arguments[1], first, numba.intp)
        address, is_whole, present = _span(builder, table, start, LANES)
        stored = _converted(context, builder, arguments[2], values, _Lanes(array.dtype))
        with builder.if_else(is_whole, likely=True) as (whole, partial):
            with whole:
                builder.store(stored, address, align=4)
            with partial:
                _call(builder, "masked.store", ir.VoidType(), stored, address, _INT32(4), present)

    return (numba.void(array, first, values), build) if _is_table(array) else None


@_intrinsic
def gather(typing: Any, array: Any, places: Any) -> Any:
    """The elements at some places of a contiguous array, which is read as flat."""
    kind = _Lanes(array.dtype, places.width)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = _elements(context, builder, array, arguments[0]).data
        steps = _converted(context, builder, arguments[1], places, _Lanes(numba.int64, kind.width))
        size = _repeated(builder, _INT64(array.dtype.bitwidth // 8), kind.width)
        start = _repeated(builder, builder.ptrtoint(data, _INT64), kind.width)
        pointers = ir.VectorType(data.type, kind.width)
        addresses = builder.inttoptr(builder.add(start, builder.mul(steps, size)), pointers)
        vector = context.get_value_type(kind)(None)
        every = ir.VectorType(ir.IntType(1), kind.width)([1] * kind.width)
        return _call(builder, "masked.gather", vector.type, addresses, _INT32(4), every, vector)

    return (kind(array, places), build) if _is_table(array) else None


@_intrinsic
def counting(typing: Any, first: Any) -> Any:
    """The integers from the `first` on."""
    kind = _Lanes(numba.int64)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _converted(context, builder, arguments[0], first, kind)
        return builder.add(start, start.type(list(range(LANES))))

    return kind(first), build


@_intrinsic
def where(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    kind = _common(if_true, if_false) or _Lanes(typing.unify_types(if_true, if_false))

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choices = zip(arguments[1:], signature.args[1:], strict=True)
        return builder.select(
            arguments[0], *(_converted(context, builder, *each, kind) for each in choices)
        )

    return kind(condition, if_true, if_false), build


@_intrinsic
def any_lane(typing: Any, conditions: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(conditions.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return numba.boolean(conditions), build


@_intrinsic
def sum_lanes(typing: Any, values: Any) -> Any:
    """The sum of some floats, by halves, so that it is the same on any processor."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, width = arguments[0], values.width
        while width := width // 2:
            halves = [ir.VectorType(_INT32, width)(list(range(k, k + width))) for k in (0, width)]
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, each) for each in halves))
        return builder.extract_element(sums, _INT32(0))

    return values.dtype(values), build


@_intrinsic
def least_lane(typing: Any, values: Any) -> Any:
    """The place of the least of some 32-bit floats that are not negative. Near ties go to lane 0.

    Such floats sort as their bits do, and the last three bits are replaced by the place.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_INT32, LANES)
        keys = builder.and_(builder.bitcast(arguments[0], vector), vector([-LANES] * LANES))
        keys = builder.add(keys, vector([-_HEAD_START, *range(1, LANES)]))
        least = _call(builder, "vector.reduce.smin", _INT32, keys)
        return builder.zext(builder.and_(least, _INT32(LANES - 1)), _INT64)

    return (numba.uint64(values), build) if values == _Lanes(numba.float32) else None


def _define(operations: tuple[Any, ...], build: Callable[..., Any], dtype: Any = None) -> None:
    """Let some functions take lanes. `build` gets a builder, whether they are floats, and them."""

    def result(kinds: tuple[Any, ...]) -> _Lanes | None:
        common = _common(*kinds)
        return common and _Lanes(dtype or common.dtype, common.width)

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        common = _common(*signature.args)
        assert common is not None
        operands = zip(arguments, signature.args, strict=True)
        values = (_converted(context, builder, *each, common) for each in operands)
        return build(builder, _is_float(common.dtype), *values)

    def of_one(a: Any) -> _Lanes | None:
        return result((a,))

    def of_two(a: Any, b: Any) -> _Lanes | None:
        return result((a, b))

    is_unary = operations[0] in (operator.neg, operator.invert, abs, math.sqrt, math.floor)
    numbers = numba.types.Number, numba.types.Boolean
    patterns: list[tuple[Any, ...]] = [(_Lanes,)] if is_unary else [(_Lanes, _Lanes)]
    patterns += [] if is_unary else [each for n in numbers for each in ((_Lanes, n), (n, _Lanes))]
    for operation in operations:
        type_callable(operation)(lambda context: of_one if is_unary else of_two)
        for pattern in patterns:
            lower_builtin(operation, *pattern)(lowered)


def _arithmetic(of_floats: str, of_integers: str) -> Callable[..., Any]:
    def build(builder: Any, is_float: bool, *values: Any) -> Any:
        if is_float:
            return getattr(builder, of_floats)(*values, flags=["contract"])
        return getattr(builder, of_integers)(*values)

    return build


def _comparison(sign: str) -> Callable[..., Any]:
    def build(builder: Any, is_float: bool, a: Any, b: Any) -> Any:
        return (builder.fcmp_ordered if is_float else builder.icmp_signed)(sign, a, b)

    return build


def _choice(sign: str) -> Callable[..., Any]:
    """As in Python, a NaN on the right is passed over."""
    return lambda builder, is_float, a, b: builder.select(
        _comparison(sign)(builder, is_float, b, a), b, a
    )


def _function(name: str) -> Callable[..., Any]:
    return lambda builder, _, values: _call(builder, name, values.type, values)


def _floor(builder: Any, _: bool, values: Any) -> Any:
    floors = _call(builder, "floor", values.type, values)
    return builder.fptosi(floors, ir.VectorType(_INT64, values.type.count))


_define((operator.add, operator.iadd), _arithmetic("fadd", "add"))
_define((operator.sub, operator.isub), _arithmetic("fsub", "sub"))
_define((operator.mul, operator.imul), _arithmetic("fmul", "mul"))
_define((operator.truediv,), _arithmetic("fdiv", ""))
_define((operator.and_,), _arithmetic("", "and_"))
_define((operator.or_,), _arithmetic("", "or_"))
_define((operator.xor,), _arithmetic("", "xor"))
_define((operator.rshift,), _arithmetic("", "ashr"))
_define((operator.neg,), _arithmetic("fneg", "neg"))
_define((operator.invert,), lambda builder, _, values: builder.not_(values))
_define((operator.lt,), _comparison("<"), numba.boolean)
_define((operator.gt,), _comparison(">"), numba.boolean)
_define((operator.ge,), _comparison(">="), numba.boolean)
_define((operator.eq,), _comparison("=="), numba.boolean)
_define((min,), _choice("<"))
_define((max,), _choice(">"))
_define((abs,), _function("fabs"))
_define((math.sqrt,), _function("sqrt"))
_define((math.floor,), _floor, numba.int64)

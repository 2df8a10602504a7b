"""Compiling kernels."""

import re
import zlib
from collections.abc import Callable
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

#: A kernel calls such a function without its first argument, which numba's own types do not allow.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic

#: Lets loops vectorise, while NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


@cache
def _source(module: str) -> bytes:
    """The text of one of our modules; nothing for a package or for anyone else's module."""
    path = Path(__file__).parent.parent.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@cache
def _edition(module: str) -> int:
    """A checksum of a module and of all those of ours that it imports, directly or not."""
    modules = [module]
    for name in modules:
        imported = re.findall(r"^from (geoscale\S*) import", _source(name).decode(), re.MULTILINE)
        modules += sorted(set(imported) - set(modules))
    return zlib.crc32(b"".join(map(_source, modules)))


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and keep the machine code on disk."""
    # numba's cache notices a change to a kernel's own file, but not to the kernels and constants
    # that it imports, so after an upgrade it would run stale code. We put a checksum of those in
    # the name of its cache file.
    function.__qualname__ += f"_{_edition(function.__module__):08x}"
    jit = partial(numba.njit, nogil=True, **_OPTIONS)
    try:
        return cast(Function, jit(cache=True)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return cast(Function, jit()(function))


def inner(function: Function) -> Function:
    """Compile a function that allocates nothing and is called from the loops of kernels.

    It goes without reference counting, which costs more than the work of most such functions. It
    is compiled as a part of those kernels, and on its own only if Python calls it.
    """
    compiled = cache(partial(kernel, function))

    @wraps(function)
    def called(*arguments: Any) -> Any:
        return compiled()(*arguments)

    # numba's `overload` would compile it once for kernels and again for other such functions.
    options: Any = _OPTIONS | {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
    part = cache(lambda: numba.njit(**options)(function))

    def typer(context: Any) -> Any:
        @wraps(function)
        def signature(*kinds: Any) -> Any:
            plain = tuple(map(numba.types.unliteral, kinds))
            return numba.typeof(part()).get_call_type(context, plain, {})

        return signature

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_function(numba.typeof(part()), signature)(builder, arguments)

    type_callable(called)(typer)
    lower_builtin(called, numba.types.VarArg(numba.types.Any))(lower)
    return cast(Function, called)


def as_index(value: Any) -> int:
    """An integer that is not negative, for a kernel's loop to look things up with.

    numba then leaves out its test for a negative index. The loop also stays scalar: it would be
    vectorised with gather instructions, which take longer both to compile and to run.
    """
    return int(value)


@type_callable(as_index)
def _type_as_index(context: Any) -> Any:
    return lambda value: numba.uint64 if isinstance(value, numba.types.Integer) else None


@lower_builtin(as_index, numba.types.Integer)  # type: ignore[untyped-decorator]
def _lower_as_index(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Pass the integer through empty assembly code, which the vectoriser cannot see into."""
    value = context.cast(builder, arguments[0], signature.args[0], numba.uint64)
    identity = ir.FunctionType(value.type, [value.type])
    return builder.asm(identity, "", "=r,0", [value], side_effect=False)


@_intrinsic
def prefetch(typing: Any, array: Any, row: Any) -> Any:
    """In a kernel: start to fetch a row of an array into the cache. Any number is safe."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = context.make_array(array)(context, builder, arguments[0])
        index = context.cast(builder, arguments[1], row, numba.intp)
        offset = builder.mul(index, builder.extract_value(table.strides, 0))
        address = builder.gep(builder.bitcast(table.data, cgutils.voidptr_t), [offset])
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_every_cache, of_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, for_reading, into_every_cache, of_data])

    return numba.void(array, row), build


class lazy(Generic[Result]):
    """A property worked out on first use.

    `functools.cached_property` holds one lock for all instances in Python 3.11, which would make
    two scans wait for each other.
    """

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Result:
        if instance is None:
            return cast(Result, self)
        return instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))

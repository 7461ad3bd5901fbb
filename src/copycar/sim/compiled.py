"""What the compiled kernels share."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import extending
from numba.core import cgutils, types

# A bare Python number would widen the arithmetic round it to 64 bits, and halve the speed.
F: Any = np.float32
I32: Any = np.int32
U32: Any = np.uint32
ZERO, HALF, ONE, TWO = F(0), F(0.5), F(1), F(2)
LANES, BLOCK = 320, 16  # the most pixels worked on at once, and the fewest

# Numba notices edits to a kernel's own file only, so what the kernels share becomes part of each one's name.
_SHARED = zlib.crc32(
    b"".join(Path(__file__).with_stem(stem).read_bytes() for stem in ("compiled", "layout", "panorama"))
)
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def intrinsic(function: Callable[..., Any]) -> Any:
    """An operation written in LLVM's own terms. Kernels call it without its first argument."""
    return extending.intrinsic(function)


def cached(function: Callable[..., Any], **options: Any) -> Any:
    """Compiled once, and cached beside the source or, if that is read-only, in the user's cache folder."""
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither can be written
        return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    function.__qualname__ += f"_{_SHARED:08x}"
    return cached(function, nogil=True, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    options: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)


@intrinsic
def lanes(typing_context: Any, dtype: Any) -> Any:
    """An array of LANES values on the stack. Nothing can alias it, so loops that fill it become SIMD."""
    array_type = types.Array(dtype.dtype, 1, "C")

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = context.get_data_type(dtype.dtype)
        size = context.get_constant(types.intp, context.get_abi_sizeof(item))
        array = context.make_array(array_type)(context, builder)
        data = cgutils.alloca_once(builder, item, size=LANES)
        shape = [context.get_constant(types.intp, LANES)]
        context.populate_array(array, data=data, shape=shape, strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return array_type(dtype), build


@intrinsic
def halves(typing_context: Any, words: Any, index: Any) -> Any:
    """The low and high half of a 64-bit word. A loop that never holds the whole word gets twice the SIMD lanes."""
    pair = types.UniTuple(types.uint32, 2)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(words)(context, builder, arguments[0]).data
        parts = builder.bitcast(data, context.get_data_type(types.uint32).as_pointer())
        first = builder.add(arguments[1], arguments[1], flags=["nsw", "nuw"])
        places = first, builder.add(first, first.type(1), flags=["nsw", "nuw"])
        return context.make_tuple(builder, pair, [builder.load(builder.gep(parts, [at], True)) for at in places])

    return pair(words, types.intp), build


@intrinsic
def joined(typing_context: Any, table: Any, index: Any) -> Any:
    """Two neighbours in a table, fetched as one word."""
    word = types.Integer.from_bitwidth(2 * table.dtype.bitwidth, signed=False)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.gep(context.make_array(table)(context, builder, arguments[0]).data, [arguments[1]], True)
        return builder.load(builder.bitcast(first, context.get_data_type(word).as_pointer()), align=1)

    return word(table, types.uintp), build


@intrinsic
def put(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """A store that keeps its loop scalar. For table look-ups, plain loads beat the gathers that SIMD would use."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]], True)
        builder.store_atomic(arguments[2], place, "unordered", array.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(array, types.intp, array.dtype), build


@inlined
def clamp(value: Any, low: Any, high: Any) -> Any:
    above = value if value > low else low
    return above if above < high else high


@inlined
def unit(value: Any) -> Any:
    return clamp(value, ZERO, ONE)


@inlined
def mix(first: Any, second: Any, share: Any) -> Any:
    return first + (second - first) * share


@inlined
def byte(word: Any, place: Any) -> Any:
    return F(I32((word >> U32(8 * place)) & U32(255)))


@inlined
def bilinear(corners: Any, across: Any, up: Any) -> Any:
    """Between four texels packed in one word, which costs one load instead of four."""
    return mix(mix(byte(corners, 0), byte(corners, 1), across), mix(byte(corners, 2), byte(corners, 3), across), up)


@inlined
def log2(value: Any) -> Any:
    """Exact at powers of two and linear between them."""
    return F(F(value).view(np.int32)) * F(2.0**-23) - F(127)


@inlined
def halved(times: Any) -> Any:
    """2 to the power of minus a whole number."""
    return I32((127 - I32(times)) << 23).view(np.float32)

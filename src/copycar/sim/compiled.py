"""What the compiled kernels share. Numba's cache notices edits to a kernel's own file only, not to this one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

# A bare Python number would widen the arithmetic round it to 64 bits, and halve the speed.
F: Any = np.float32
I32: Any = np.int32
U32: Any = np.uint32
ZERO, HALF, ONE, TWO = F(0), F(0.5), F(1), F(2)
LANES = 320

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled once, and cached beside the source or, if that is read-only, in the user's cache folder."""
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # neither can be written
        return numba.njit(nogil=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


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

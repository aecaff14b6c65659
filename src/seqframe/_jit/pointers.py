"""The numba type of the pointers that kernels use, and the LLVM code that accesses them.

A pointer is a raw address. With NUMBA_BOUNDSCHECK=1 it also carries the address range of the array that it
was derived from, and an access outside that range raises an IndexError that names the source line.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model

BOUNDS_CHECKED = bool(config.BOUNDSCHECK)

I32 = ir.IntType(32)
I64 = ir.IntType(64)


class Pointer(types.CPointer):
    """A pointer that supports bounds checks."""


class _CheckedPointerModel(models.StructModel):
    """The layout of a bounds-checked pointer: its address, and the byte range that it may access."""

    def __init__(self, manager: Any, pointer: Pointer) -> None:
        members = [("address", types.CPointer(pointer.dtype)), ("start", types.int64), ("stop", types.int64)]
        super().__init__(manager, pointer, members)


register_model(Pointer)(_CheckedPointerModel if BOUNDS_CHECKED else models.PointerModel)


def make_pointer(builder: Any, address: Any, n_bytes: Any) -> Any:
    """Emit a `Pointer` value for the `n_bytes` bytes at `address`."""
    if not BOUNDS_CHECKED:
        return address
    start = builder.ptrtoint(address, I64)
    return cgutils.make_anonymous_struct(builder, [address, start, builder.add(start, n_bytes)])


def get_address(builder: Any, pointer: Any) -> Any:
    """Emit the raw address of `pointer`, without a bounds check."""
    return builder.extract_value(pointer, 0) if BOUNDS_CHECKED else pointer


def replace_address(builder: Any, pointer: Any, address: Any) -> Any:
    """Emit a `Pointer` value to `address` that has the same bounds as `pointer`."""
    if not BOUNDS_CHECKED:
        return address
    return cgutils.make_anonymous_struct(builder, [address, *cgutils.unpack_tuple(builder, pointer, 3)[1:]])


def emit_element_address(context: Any, builder: Any, pointer: Any, index: Any, size: Any) -> Any:
    """Emit the address of `pointer[index]`, and if enabled a bounds check of `size` elements from there."""
    address = builder.gep(get_address(builder, pointer), [index])
    if BOUNDS_CHECKED:
        _, start, stop = cgutils.unpack_tuple(builder, pointer, 3)
        is_below = builder.icmp_signed("<", builder.ptrtoint(address, I64), start)
        is_above = builder.icmp_signed(">", builder.ptrtoint(builder.gep(address, [size]), I64), stop)
        is_invalid = builder.or_(builder.or_(is_below, is_above), builder.icmp_signed("<", size, I64(0)))
        with cgutils.if_unlikely(builder, builder.and_(is_invalid, builder.icmp_signed("!=", size, I64(0)))):
            message = f"index is out of bounds at {builder.source_line}"
            context.call_conv.return_user_exc(builder, IndexError, (message,))
    return address


@lower_builtin(operator.getitem, Pointer, types.Integer)
def _lower_getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit `pointer[index]`, for `args` of (pointer, index)."""
    address = emit_element_address(context, builder, args[0], args[1], I64(1))
    return context.unpack_value(builder, signature.return_type, address)


@lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)
def _lower_setitem(context: Any, builder: Any, signature: Any, args: Any) -> None:
    """Emit `pointer[index] = value`, for `args` of (pointer, index, value)."""
    address = emit_element_address(context, builder, args[0], args[1], I64(1))
    context.pack_value(builder, signature.args[2], args[2], address)


LOWERINGS = (_lower_getitem, _lower_setitem)  # part of every cache key, as kernels use them implicitly

"""Pointer and bit operations that numba lacks, as LLVM intrinsics.

Each docstring describes the call in jitted code, which omits the first parameter, the typing context.
Bit sets are always int64, because numba promotes a mix of signed and unsigned integers to float.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from seqframe._jit.pointers import (
    I32,
    I64,
    Pointer,
    emit_element_address,
    get_address,
    make_pointer,
    replace_address,
)

_ZERO_IS_DEFINED = ir.Constant(ir.IntType(1), 0)  # the `is_zero_poison` argument of cttz and ctlz

int64 = cast(Callable[[Any], int], np.int64)  # widens an integer in jitted code


def _to_pointer_type(numba_type: Any) -> Any:
    """Return the numba type of `as_pointer(value)` for a `value` of `numba_type`."""
    if isinstance(numba_type, types.Array):
        assert numba_type.layout == "C", f"as_pointer requires a C-contiguous array, got {numba_type}"
        return Pointer(types.uint8 if numba_type.dtype == types.boolean else numba_type.dtype)
    if isinstance(numba_type, types.BaseNamedTuple):
        return types.BaseTuple.from_types([*map(_to_pointer_type, numba_type)], numba_type.instance_class)
    return numba_type


def _emit_pointer_value(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    """Emit the LLVM value of `as_pointer(value)` for a `value` of `numba_type`."""
    if isinstance(numba_type, types.Array):
        get_field = partial(context.data_model_manager[numba_type].get, builder, value)
        return make_pointer(
            builder, get_field("data"), builder.mul(get_field("nitems"), get_field("itemsize"))
        )
    if isinstance(numba_type, types.BaseNamedTuple):
        fields = zip(numba_type, cgutils.unpack_tuple(builder, value), strict=True)
        values = [_emit_pointer_value(context, builder, *field) for field in fields]
        return context.make_tuple(builder, _to_pointer_type(numba_type), values)
    return value


@intrinsic
def as_pointer(_: Any, value: Any) -> Any:
    """Return a contiguous array as a pointer, or a named tuple with its arrays replaced by pointers.

    A pointer is indexed like a flat array, without the cost of handling negative indices. The conversion
    itself compiles to no instructions.
    """
    signature = _to_pointer_type(value)(value)
    return signature, lambda context, builder, _, args: _emit_pointer_value(context, builder, value, args[0])


@intrinsic
def offset_pointer(_: Any, pointer: Any, offset: Any) -> Any:
    """Return `pointer[offset:]`."""

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return replace_address(builder, args[0], builder.gep(get_address(builder, args[0]), [args[1]]))

    return pointer(pointer, types.int64), emit_ir


def _emit_pointer_cast(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit a cast of the pointer `args[0]` to the pointer type that `signature` returns."""
    llvm_type = context.get_data_type(signature.return_type.dtype).as_pointer()
    return replace_address(builder, args[0], builder.bitcast(get_address(builder, args[0]), llvm_type))


@intrinsic
def as_records(_: Any, pointer: Any, record: Any) -> Any:
    """Cast a pointer to integers into a pointer to `record`: a structured dtype or a named tuple class.

    A named tuple has fields of that integer type, and is read and written as a whole. The fields of a
    structured dtype can be assigned individually.
    """
    if isinstance(record, types.DType):
        return Pointer(record.dtype)(pointer, record), _emit_pointer_cast
    tuple_type = types.NamedUniTuple(pointer.dtype, len(record.instance_class._fields), record.instance_class)
    return Pointer(tuple_type)(pointer, record), _emit_pointer_cast


@intrinsic
def as_int32_pointer(_: Any, pointer: Any) -> Any:
    """Cast a pointer to int64 into a pointer to int32."""
    return Pointer(types.int32)(pointer), _emit_pointer_cast


@intrinsic
def fill_zeros(_: Any, target: Any, size: Any) -> Any:
    """Set `target[:size] = 0`, where `target` is a pointer."""

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> None:
        n_bytes = builder.mul(args[1], I64(target.dtype.bitwidth // 8))
        cgutils.memset(builder, emit_element_address(context, builder, args[0], I64(0), args[1]), n_bytes, 0)

    return types.none(target, types.int64), emit_ir


@intrinsic
def copy_elements(_: Any, target: Any, source: Any, size: Any) -> Any:
    """Set `target[:size] = source[:size]`, for pointers of the same type to memory that does not overlap."""

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> None:
        addresses = [emit_element_address(context, builder, pointer, I64(0), args[2]) for pointer in args[:2]]
        cgutils.raw_memcpy(builder, *addresses, args[2], target.dtype.bitwidth // 8)

    return types.none(target, target, types.int64), emit_ir


@intrinsic
def prefetch_element(_: Any, pointer: Any, index: Any) -> Any:
    """Start loading `pointer[index]` into the CPU cache. `index` may be out of bounds."""

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> None:
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, I32, I32, I32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(get_address(builder, args[0]), [args[1]]), cgutils.voidptr_t)
        builder.call(function, [address, I32(0), I32(3), I32(1)])  # a read, maximum locality, the data cache

    return types.none(pointer, types.int64), emit_ir


@intrinsic
def load_atomic(_: Any, pointer: Any) -> Any:
    """Return `pointer[0]` with an atomic load, for a value that another thread may write."""

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = emit_element_address(context, builder, args[0], I64(0), I64(1))
        return builder.load_atomic(address, "monotonic", pointer.dtype.bitwidth // 8)

    return pointer.dtype(pointer), emit_ir


@intrinsic
def find_lowest_bit(_: Any, word: Any) -> Any:
    """Return the position of the lowest set bit of `word`, or 64 if it is 0."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], _ZERO_IS_DEFINED)


@intrinsic
def find_highest_bit(_: Any, word: Any) -> Any:
    """Return the position of the highest set bit of `word`, or -1 if it is 0."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.sub(
        I64(63), builder.ctlz(args[0], _ZERO_IS_DEFINED)
    )


@intrinsic
def count_set_bits(_: Any, word: Any) -> Any:
    """Return the number of set bits in `word`."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def mark_noinline(_: Any) -> Any:
    """Prevent inlining of the calling function, so that its loops do not compete for registers."""
    return types.none(), lambda _, builder, *__: builder.function.attributes.add("noinline")


@intrinsic
def mark_optsize(_: Any) -> Any:
    """Prevent unrolling and vectorization in the calling function, whose loops mostly run once or twice."""
    attributes = ["optsize", "noimplicitfloat"]
    return types.none(), lambda _, builder, *__: builder.function.attributes.update(attributes)

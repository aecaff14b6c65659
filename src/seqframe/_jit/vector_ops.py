"""SIMD intrinsics: a vector store, and 64 counters that are incremented from the bits of a word.

Each docstring describes the call in jitted code, which omits the first parameter, the typing context.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from seqframe._jit.pointers import I32, I64, Pointer, emit_element_address, make_pointer

VECTOR_WIDTH = 8  # int32 elements per store; a wider store would mostly touch another cache line needlessly

# Byte i of counter word j counts bit 8 * i + j.
_COUNTER_WORDS = ir.VectorType(I64, 8)
_COUNTER_BYTES = ir.VectorType(ir.IntType(8), 64)
_TOTALS = ir.VectorType(I32, 64)


def _emit_broadcast(builder: Any, value: Any, size: int) -> Any:
    """Emit a vector of `size` copies of the scalar `value`."""
    vector = builder.insert_element(ir.VectorType(value.type, size)(None), value, I32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, size)(None))


def _emit_vector_address(context: Any, builder: Any, pointer: Any, vector_type: Any, size: int = 64) -> Any:
    """Emit the address of `pointer[:size]`, cast to a pointer to `vector_type`."""
    address = emit_element_address(context, builder, pointer, I64(0), I64(size))
    return builder.bitcast(address, vector_type.as_pointer())


@intrinsic
def store_vector(_: Any, target: Any, value: Any) -> Any:
    """Set `target[:VECTOR_WIDTH] = value` with one store, which fills a short int32 run without a branch."""

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> None:
        vector = _emit_broadcast(builder, args[1], VECTOR_WIDTH)
        builder.store(
            vector, _emit_vector_address(context, builder, args[0], vector.type, VECTOR_WIDTH), align=4
        )

    return types.none(target, types.int32), emit_ir


@intrinsic
def allocate_bit_counters(_: Any) -> Any:
    """Return 64 zeroed one-byte counters, which LLVM keeps in registers until the caller returns."""

    def emit_ir(context: Any, builder: Any, *_: Any) -> Any:
        counters = cgutils.alloca_once(builder, _COUNTER_WORDS)
        builder.store(_COUNTER_WORDS(None), counters)
        return make_pointer(builder, builder.bitcast(counters, cgutils.voidptr_t), I64(64))

    return Pointer(types.uint8)(), emit_ir


@intrinsic
def add_bits(_: Any, counters: Any, word: Any) -> Any:
    """Add bit i of `word` to counter i of `counters`, for all 64 bits at once."""

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _emit_vector_address(context, builder, args[0], _COUNTER_WORDS)
        shifted = builder.lshr(_emit_broadcast(builder, args[1], 8), _COUNTER_WORDS(list(range(8))))
        increments = builder.and_(shifted, _COUNTER_WORDS([0x0101010101010101] * 8))
        builder.store(builder.add(builder.load(address), increments), address)

    return types.none(counters, types.int64), emit_ir


@intrinsic
def flush_bit_counters(_: Any, counters: Any, totals: Any, accumulate: Any, min_count: Any) -> Any:
    """Store `counters` in the 64 int32 `totals`, or add them if `accumulate` is true.

    Returns a word whose bit i is set if `totals[i] >= min_count`.
    """

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
        words = builder.load(_emit_vector_address(context, builder, args[0], _COUNTER_WORDS))
        counts = builder.bitcast(words, _COUNTER_BYTES)
        counts = builder.shuffle_vector(counts, counts, _TOTALS([8 * (i % 8) + i // 8 for i in range(64)]))
        address = _emit_vector_address(context, builder, args[1], _TOTALS)
        previous = builder.select(args[2], builder.load(address, align=4), _TOTALS(None))
        sums = builder.add(builder.zext(counts, _TOTALS), previous)
        builder.store(sums, address, align=4)
        return builder.bitcast(builder.icmp_signed(">=", sums, _emit_broadcast(builder, args[3], 64)), I64)

    return types.int64(counters, totals, types.boolean, types.int32), emit_ir

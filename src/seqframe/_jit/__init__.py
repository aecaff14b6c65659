"""Compiling, caching and running numba kernels. Only this package uses numba's private API."""

from seqframe._jit.interrupts import defer_interrupts
lazy from seqframe._jit.allocator import allocate_array, allocate_like, copy_array, take_elements
lazy from seqframe._jit.background_compiler import compile_in_background
lazy from seqframe._jit.cancellation import CHUNK_SIZE, add_checkpoint_hook, call_in_chunks, run_checkpoint
lazy from seqframe._jit.counting_sort import bisect_right_strided, compute_bucket_layout, counting_argsort
lazy from seqframe._jit.decorators import jit_inline, jit_internal, jit_kernel
lazy from seqframe._jit.intrinsics import (
    as_int32_pointer,
    as_pointer,
    as_records,
    copy_elements,
    count_set_bits,
    fill_zeros,
    find_highest_bit,
    find_lowest_bit,
    int64,
    load_atomic,
    mark_noinline,
    mark_optsize,
    offset_pointer,
    prefetch_element,
)
lazy from seqframe._jit.kernel_cache import PORTABLE_CPU, get_writable_cache_directory, supports_portable_code
lazy from seqframe._jit.parallel import (
    get_thread_count,
    limit_threads,
    limit_threads_if_small,
    parallel_map,
    run_concurrently,
    run_in_background,
    split_range,
)
lazy from seqframe._jit.progress_bar import DISPLAY_DELAY_SECONDS, ProgressBar, can_display_progress
lazy from seqframe._jit.ragged_arrays import as_kernel_array, compute_segment_positions, sizes_to_offsets
lazy from seqframe._jit.time_slicing import run_first_completed
lazy from seqframe._jit.vector_ops import (
    VECTOR_WIDTH,
    add_bits,
    allocate_bit_counters,
    flush_bit_counters,
    store_vector,
)

__all__ = [
    "CHUNK_SIZE",
    "DISPLAY_DELAY_SECONDS",
    "PORTABLE_CPU",
    "VECTOR_WIDTH",
    "ProgressBar",
    "add_bits",
    "add_checkpoint_hook",
    "allocate_array",
    "allocate_bit_counters",
    "allocate_like",
    "as_int32_pointer",
    "as_kernel_array",
    "as_pointer",
    "as_records",
    "bisect_right_strided",
    "call_in_chunks",
    "can_display_progress",
    "compile_in_background",
    "compute_bucket_layout",
    "compute_segment_positions",
    "copy_array",
    "copy_elements",
    "count_set_bits",
    "counting_argsort",
    "fill_zeros",
    "find_highest_bit",
    "find_lowest_bit",
    "flush_bit_counters",
    "get_thread_count",
    "get_writable_cache_directory",
    "int64",
    "jit_inline",
    "jit_internal",
    "jit_kernel",
    "limit_threads",
    "limit_threads_if_small",
    "load_atomic",
    "mark_noinline",
    "mark_optsize",
    "offset_pointer",
    "parallel_map",
    "prefetch_element",
    "run_checkpoint",
    "run_concurrently",
    "run_first_completed",
    "run_in_background",
    "sizes_to_offsets",
    "split_range",
    "store_vector",
    "supports_portable_code",
    "take_elements",
]

with defer_interrupts():  # an interrupted import would leave numba broken for every later call
    import numba  # noqa: F401

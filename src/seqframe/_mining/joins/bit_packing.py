"""Packing of two integers into one word. Each kind of packed word has its own accessor names."""

from typing import Any

from seqframe._jit import int64, jit_inline

INT32_MAX = 2**31 - 1
HASH_MULTIPLIER = 0x1E3779B97F4A7C15  # odd; the top bits of a product depend on every bit of the other factor


@jit_inline
def pack_pair(low: Any, high: Any) -> Any:
    """Return an int64 with `low` in its low 32 bits and `high` above. Pairs sort by `high`, then `low`."""
    return low | high << 32


@jit_inline
def get_low_half(word: Any) -> Any:
    """Return the low 32 bits of `word`, unsigned."""
    return word & 0xFFFF_FFFF


@jit_inline
def get_high_half(word: Any) -> Any:
    """Return the high 32 bits of `word`, signed."""
    return word >> 32


# An entry of a scan idlist: an event at which the pattern ends, and its window stop. The window stop is the
# first event after the window of the latest occurrence that ends there; without a window, the group's stop.
pack_entry = pack_pair
get_end_event = get_low_half
get_window_stop = get_high_half
# The tag of a block idlist entry: the index of a 64-event block, and the window stop of the end events in it.
pack_tag = pack_pair
get_block = get_low_half
# One extension of a pattern: its extension type and its item.
pack_extension = pack_pair
get_extension_type = get_low_half
get_extension_item = get_high_half


@jit_inline
def pack_row(item: int, is_first: int) -> int:
    """Return a row of a projected database: `item`, and one bit that is set on an event's first row."""
    return 2 * item + is_first


@jit_inline
def get_row_item(row: int) -> int:
    """Return the item code of a packed `row`."""
    return (row & INT32_MAX) >> 1  # the mask tells LLVM that no sign extension is needed


@jit_inline
def starts_event(row: int) -> int:
    """Return 1 if the packed `row` is the first row of its event, else 0."""
    return row & 1


@jit_inline
def mask_from(position: int) -> int:
    """Return a word with the bits from `position` to 63 set; 0 if `position` is 64 or more."""
    return -int64(position < 64) << (position & 63)

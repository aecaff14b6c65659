"""Idlist operations for the packed layout of a bitmap projection.

Every group has a lane of `lane_width` bits, several lanes to a word, and an idlist has one bit per event of
every group. No loop has to look up which groups support the pattern, so LLVM vectorizes them all. The top bit
of a lane is never an event: it stops a carry from entering the next lane.

Under a window an idlist has several such planes. Plane k holds the end events whose window admits at least k
more events, so plane 0 holds all of them, and each S-extension uses up one plane.
"""

import numpy as np

from seqframe._jit import fill_zeros, int64, jit_inline, jit_internal, mark_noinline, offset_pointer

MAX_LANES_PER_WORD = 6  # so that a lane has at least 10 bits
_MAX_LANE_SUM = 2**10 - 1
_WORDS_PER_SUM = _MAX_LANE_SUM // 16 * 16  # whole vectors, and too few for a lane's sum to overflow


@jit_inline
def _mask_lane_starts(lane_width: int) -> int:
    """Return a word with the lowest bit of each complete lane set."""
    mask = 0
    for shift in range(0, 65 - lane_width, lane_width):
        mask |= 1 << shift
    return mask


@jit_internal
def intersect_packed(idlist: np.ndarray, n_words: int, item_bits: np.ndarray, result: np.ndarray) -> None:
    """Write `idlist & item_bits` to `result`, for `n_words` words."""
    mark_noinline()
    for k in range(n_words):
        result[k] = idlist[k] & item_bits[k]


@jit_internal
def write_unbounded_successors(idlist: np.ndarray, n_words: int, lane_width: int, result: np.ndarray) -> None:
    """Set in `result` every bit after the first end event in each lane of `idlist`."""
    mark_noinline()
    lane_starts = _mask_lane_starts(lane_width)
    for k in range(n_words):
        guarded = idlist[k] | lane_starts << (lane_width - 1)
        result[k] = ~(guarded ^ (guarded - lane_starts))


@jit_internal
def write_window_successors(idlist: np.ndarray, n_words: int, n_planes: int, result: np.ndarray) -> None:
    """Set in `result` the events after an end event of `idlist` and within its window.

    `idlist` has `n_planes` planes of `n_words` words, and `result` has one plane fewer.
    """
    mark_noinline()
    for plane in range(n_planes - 1, 0, -1):
        ends = offset_pointer(idlist, plane * n_words)
        next_plane = offset_pointer(result, plane * n_words)
        target = offset_pointer(result, (plane - 1) * n_words)
        has_next_plane = plane < n_planes - 1
        for k in range(n_words):
            target[k] = (ends[k] | next_plane[k] if has_next_plane else ends[k]) << 1


@jit_internal
def write_gap_successors(
    idlist: np.ndarray,
    n_words: int,
    plane_stride: int,
    distance_bits: np.ndarray,
    max_distance: int,
    result: np.ndarray,
) -> None:
    """Write one plane to `result`: the events that follow an end event of `idlist` within the gaps.

    Row d - 1 of `distance_bits` marks the events that the event d positions later may follow. The end events
    for distance d are read at `idlist[d * plane_stride:]`; the stride is 0 without a window.
    """
    mark_noinline()
    fill_zeros(result, n_words)
    for distance in range(1, max_distance + 1):
        ends = offset_pointer(idlist, distance * plane_stride)
        allowed = offset_pointer(distance_bits, (distance - 1) * n_words)
        for k in range(n_words):
            result[k] |= (ends[k] & allowed[k]) << distance


@jit_internal
def count_packed_intersection(
    idlist: np.ndarray, n_words: int, item_bits: np.ndarray, lane_width: int
) -> int:
    """Return the number of lanes (groups) in which `idlist & item_bits` is nonzero."""
    mark_noinline()
    lane_starts = _mask_lane_starts(lane_width)
    top_bit = np.uint64(lane_width - 1)
    count = 0
    for begin in range(0, n_words, _WORDS_PER_SUM):
        sums = 0
        for k in range(begin, min(begin + _WORDS_PER_SUM, n_words)):
            # The addition carries into a lane's top bit exactly if the lane is nonzero.
            carried = (idlist[k] & item_bits[k]) + (lane_starts << (lane_width - 1)) - lane_starts
            sums += int64(np.uint64(carried) >> top_bit) & lane_starts
        for shift in range(0, 65 - lane_width, lane_width):
            count += (sums >> shift) & _MAX_LANE_SUM
    return count

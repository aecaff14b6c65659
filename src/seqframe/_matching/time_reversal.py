"""Patterns and reports in reversed time, for counting per event.

An idlist stores each end event once, however many occurrences share it. In reversed time the end events are
the original start events, so counting start events costs no more than counting groups, for any window.
"""

import numpy as np

from seqframe._core import S_STEP, FlatPatterns, PrefixTree, build_tree, flatten_patterns
from seqframe._matching.match_reports import MatchReports


def reverse_patterns(tree: PrefixTree, nodes: np.ndarray) -> tuple[PrefixTree, np.ndarray]:
    """Return the tree of the patterns `nodes` read backwards, and the node of each in that tree."""
    patterns = flatten_patterns(tree, nodes)
    offsets = patterns.offsets[-1] - patterns.offsets[::-1]
    # An extension type relates an item to the previous one, so it moves by one position.
    extension_type = np.roll(patterns.extension_type[::-1], 1)
    extension_type[offsets[:-1]] = S_STEP
    reversed_tree, reversed_nodes = build_tree(FlatPatterns(offsets, extension_type, patterns.item[::-1]))
    return reversed_tree, reversed_nodes[::-1]


def reverse_reports(reports: MatchReports, original_nodes: np.ndarray, n_events: int) -> MatchReports:
    """Convert reports of events from reversed to original time. `original_nodes` maps the node indices."""
    return MatchReports(
        original_nodes[reports.nodes[::-1]],
        reports.offsets[-1] - reports.offsets[::-1],
        np.int32(n_events - 1) - reports.values[::-1],
    )

"""`paths`, `variants` and `transitions`: counts of whole events in the order in which they occur."""

lazy from seqframe._paths.path_tree import build_paths_frame, build_tree_frame, paths_local
lazy from seqframe._paths.path_windows import TreeShape, collect_windows, merge_windows
lazy from seqframe._paths.transition_counts import build_transitions_frame, transitions_local
lazy from seqframe._paths.variant_counts import build_variants_frame, variants_local

__all__ = [
    "TreeShape",
    "build_paths_frame",
    "build_transitions_frame",
    "build_tree_frame",
    "build_variants_frame",
    "collect_windows",
    "merge_windows",
    "paths_local",
    "transitions_local",
    "variants_local",
]

"""The geometry of the Sankey diagram and the transition graph, which matplotlib and the report both draw."""

lazy from seqframe._diagrams.primitives import Diagram, Label, Shape
lazy from seqframe._diagrams.sankey_layout import assign_step_colors, layout_paths
lazy from seqframe._diagrams.text_layout import format_statistics, get_size_noun, wrap_text
lazy from seqframe._diagrams.transition_layout import layout_transitions

__all__ = [
    "Diagram",
    "Label",
    "Shape",
    "assign_step_colors",
    "format_statistics",
    "get_size_noun",
    "layout_paths",
    "layout_transitions",
    "wrap_text",
]

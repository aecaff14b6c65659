"""The entry points of `discover`, which choose the kind of discovery from the arguments."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from seqframe._core import LocalDatabase, PartitionedDatabase, SequenceDatabase, compute_dataset_statistics
from seqframe._discovery.continuous_labels import split_continuous_label
from seqframe._discovery.discovery_task import DiscoveryTask
from seqframe._discovery.kind_selection import resolve_kinds
from seqframe._encoding import Codebook, encode_table
from seqframe._io import load_frame
from seqframe._jit import limit_threads
from seqframe._options import Options, Role, get_argument_names
from seqframe._results import ModelState, apply_super_items
from seqframe.errors import UnsupportedArgumentError
lazy from seqframe._discovery.precursors.precursor_discovery import discover_precursors
lazy from seqframe._discovery.supervised.class_discovery import discover_class_patterns
lazy from seqframe._discovery.unsupervised.null_model_discovery import discover_unexpected_patterns


def discover_patterns(
    data: Any, options: Options, *, top: int, alpha: float, repeats: bool | None, kind: Any
) -> ModelState:
    """Encode the local table `data`, and return a model of its `top` patterns significant at `alpha`."""
    validate_discover_arguments(options, repeats, kind)
    with limit_threads(options.threads):
        # A stream keeps its outcomes and what follows them.
        encoding_options = replace(options, outcome=None) if options.per == "event" else options
        encoded = encode_table(load_frame(data, options), encoding_options)
        database = apply_super_items(encoded.database, encoded.codebook, options)
        return discover_in_database(
            LocalDatabase(database),
            encoded.codebook,
            replace(encoded.options, outcome=options.outcome),
            lambda: database,
            top=top,
            alpha=alpha,
            repeats=repeats,
            kind=kind,
        )


def validate_discover_arguments(options: Options, repeats: bool | None, kind: Any) -> None:
    """Raise if `kind` is invalid or the arguments rule out every finding, before the table is read."""
    resolve_kinds(kind, options, repeats)
    if options.per == "event":
        _validate_precursor_arguments(options)
    if options.max_items == 1 and not options.has_classes:
        raise ValueError(
            "max_items must be at least 2 for discover() without label or outcome, got 1: a single item "
            "cannot be a finding. Increase max_items."
        )


def _validate_precursor_arguments(options: Options) -> None:
    """Raise unless `options` has `outcome` and `window`, and no argument that reshapes or labels groups."""
    if options.outcome is None:
        raise UnsupportedArgumentError(
            "discover() takes no per='event' without outcome, the item whose precursors it finds. To find "
            "other sequences in a stream, split it into groups with session='10min' instead."
        )
    options.reject_arguments(
        {"value", *get_argument_names(Role.PREPROCESSING)} - {"outcome"},
        "discover(per='event') compares the windows before incidents with the rest of the stream, so it",
    )
    if options.window is None:
        raise ValueError(
            "discover(per='event') needs window, the time before an outcome in which to look for "
            "precursors, such as window='10min'."
        )


def discover_in_database(
    database: PartitionedDatabase,
    codebook: Codebook,
    options: Options,
    load_sample: Callable[[], SequenceDatabase],
    *,
    top: int,
    alpha: float,
    repeats: bool | None = None,
    kind: Any = None,
) -> ModelState:
    """Return a model of the `top` patterns of `database` that are significant at `alpha`.

    With classes, patterns are tested against the classes, and otherwise against the null model. Candidates
    come from the groups of `load_sample()`. Super-items must already be applied.
    """
    task = DiscoveryTask(
        database,
        load_sample,
        compute_dataset_statistics(database),
        codebook,
        options,
        codebook.time_encoding.encode_bounds(options),
        top,
        alpha,
        options.has_classes if repeats is None else repeats,
        resolve_kinds(kind, options, repeats),
    )
    if options.per == "event":
        return discover_precursors(task)
    if options.has_classes:
        return discover_class_patterns(split_continuous_label(task))
    return discover_unexpected_patterns(task)

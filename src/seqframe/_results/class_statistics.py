"""The statistics of class rules that counts do not determine: hazards, and design effects of sessions.

They need the database, and are measured on first use. PMML files and pickles store them by these keys.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqframe._core import (
    PartitionedDatabase,
    SequenceDatabase,
    concatenate_users,
    extract_subtree,
)
from seqframe._encoding import Codebook
from seqframe._options import Options
from seqframe._results.model_records import ModelContext, PatternRows
from seqframe._stats import (
    Exposures,
    HazardEstimates,
    OutcomeStudy,
    StudyDesign,
    compute_class_design_effects,
    find_exposures,
)

HAZARD_KEYS = tuple(f"_{name}" for name in HazardEstimates._fields)
_BATCH_EVENTS = 2**22  # the events of all occurrences that are held at once


class SessionClasses(NamedTuple):
    """The class and the user of each session of a database."""

    labels: np.ndarray
    users: np.ndarray

    def compute_design_effects(self, exposures: Exposures, n_classes: int) -> np.ndarray:
        """Return the design effects of the patterns of `exposures`, classes by patterns."""
        return np.array(
            [
                compute_class_design_effects(
                    self.users, self.labels == label, exposures.offsets, exposures.groups
                )
                for label in range(n_classes)
            ]
        )


def collect_session_classes(database: PartitionedDatabase) -> SessionClasses:
    """Return the classes and users of all sessions of `database`, which must have users."""
    return database.map_reduce(_get_session_classes, _concatenate_session_classes)


def prepare_outcome_study(
    database: PartitionedDatabase, codebook: Codebook, options: Options
) -> OutcomeStudy:
    """Return the histories and time scales of `database`, which was encoded with `outcome` or `churn`."""
    assert codebook.classes is not None
    design = StudyDesign(
        outcome_label=len(codebook.classes) - 1 if codebook.classes[-1] else -1,
        is_landmark=options.first is not None,
        is_churn=options.churn is not None,
        super_items=codebook.items.get_field_codes(-1),
    )
    return OutcomeStudy.from_database(database, design)


def list_class_statistic_keys(context: ModelContext) -> tuple[str, ...]:
    """Return the keys of the statistics that the class rules of a model with `context` need, if any."""
    if context.codebook.classes is None or context.weighting:
        return ()
    if context.has_outcome_classes:
        return HAZARD_KEYS
    n_classes = len(context.codebook.classes) * context.options.has_users
    return tuple(f"_design_effect_{label}" for label in range(n_classes))


def needs_class_statistics(context: ModelContext, rows: PatternRows) -> bool:
    """Return whether `rows` lacks statistics that can be measured in the database of `context`."""
    return context.database is not None and not {*list_class_statistic_keys(context)} <= {
        *(rows.statistics or ())
    }


def attach_class_statistics(context: ModelContext, rows: PatternRows) -> PatternRows:
    """Return `rows` with the statistics of `list_class_statistic_keys`, if `context` has a database."""
    if not needs_class_statistics(context, rows):
        return rows
    assert context.database is not None
    keys = list_class_statistic_keys(context)
    measure: Callable[[Exposures], HazardEstimates | np.ndarray]
    if context.has_outcome_classes:
        measure = prepare_outcome_study(context.database, context.codebook, context.options).estimate_hazards
    else:
        sessions = collect_session_classes(context.database)
        measure = lambda exposures: sessions.compute_design_effects(exposures, len(keys))  # noqa: E731
    order = np.argsort(rows.nodes)  # neighbouring nodes share prefixes
    nodes = rows.nodes[order]
    costs = np.cumsum(rows.pattern_tree.total_counts[nodes].astype(np.int64) * rows.tree.length[nodes])
    columns = np.empty((len(keys), len(nodes)))
    for start, stop in pairwise([*np.flatnonzero(np.diff(costs // _BATCH_EVENTS, prepend=-1)), len(nodes)]):
        tree, node_map = extract_subtree(rows.tree, nodes[start:stop])
        exposures = find_exposures(context.database, tree, node_map[nodes[start:stop]], context.bounds)
        columns[:, order[start:stop]] = measure(exposures)
    return rows._replace(statistics=(rows.statistics or {}) | dict(zip(keys, columns, strict=True)))


def _get_session_classes(database: SequenceDatabase) -> SessionClasses:
    """Return the classes and users of the sessions of one partition."""
    assert database.users is not None
    return SessionClasses(database.labels, database.users)


def _concatenate_session_classes(left: SessionClasses, right: SessionClasses) -> SessionClasses:
    """Return the classes and users of the sessions of two partitions."""
    users = concatenate_users([left.users, right.users])
    assert users is not None
    return SessionClasses(np.concatenate([left.labels, right.labels]), users)

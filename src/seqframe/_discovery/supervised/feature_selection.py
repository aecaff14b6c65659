"""Selection of patterns as features for a classifier, which benefits from many that are not significant."""

from dataclasses import replace

import numpy as np
import pandas as pd

from seqframe._core import (
    ADJACENT_FLAG,
    S_STEP,
    LocalDatabase,
    PatternTree,
    SequenceDatabase,
    TimeBounds,
    extract_subtree,
    merge_trees,
)
from seqframe._discovery.max_skip_selection import (
    FEATURE_MAX_SKIPS,
    choose_feature_max_skip,
    get_automatic_arguments,
    list_max_skips,
)
from seqframe._discovery.supervised.candidate_generation import (
    CandidateGenerator,
    Candidates,
    list_supporting_groups,
    replace_max_skip,
)
from seqframe._encoding import Codebook
from seqframe._mining import SearchPlan
from seqframe._modeling import build_search_plan, resolve_min_counts
from seqframe._options import Options
from seqframe._results import CLASS_KEY, LOG_WEIGHT_KEY, ModelContext, ModelState, PatternRows
from seqframe._stats import compute_log_weights

_BUDGET = 8_000  # frequent patterns mined under each `max_skip`
_MAX_GAPPED_ITEMS = 2
_MIN_GROUPS = 4  # of a pattern that is larger than the constraints require
_MIN_GAINS = np.array([0, 0, 0.3, 3.0])  # over a pattern's subsequences, by its number of items (3 or more)


def build_feature_model(
    database: SequenceDatabase, codebook: Codebook, options: Options, max_features: int
) -> ModelState:
    """Return a model of up to `max_features` single items, contiguous and gapped patterns, best first."""
    generator = CandidateGenerator(database, options.prune_implied)
    statistics = generator.statistics
    bounds = codebook.time_encoding.encode_bounds(options)
    min_counts = resolve_min_counts(options, codebook, statistics.class_sizes)
    plan = build_search_plan(LocalDatabase(database), codebook, options, bounds, min_counts)
    gapped = {
        max_skip: _mine_candidates(generator, replace_max_skip(plan, max_skip), options)
        for max_skip in list_max_skips(FEATURE_MAX_SKIPS, bounds, statistics.max_length)
    }
    max_skip = choose_feature_max_skip(gapped)
    context = ModelContext(
        replace(options, max_skip=max_skip),
        codebook,
        bounds._replace(max_skip=max_skip),
        statistics,
        None,
        LocalDatabase(database),
        auto_options=get_automatic_arguments(bounds),
    )
    pools = [gapped[max_skip]]
    if max_skip != 0:
        pools.insert(0, _mark_adjacent(_mine_candidates(generator, replace_max_skip(plan, 0), options)))
    if not (options.has_threshold or options.top or options.only):
        single_items = generator.mine_single_items(plan)
        pools.insert(0, single_items if len(single_items.nodes) else generator.mine_single_items(plan, 1))

    candidates = _merge_candidates([_filter_by_gain(pool, plan) for pool in pools])
    features = _drop_duplicate_features(
        _rank_candidates(candidates, database.n_groups), database, context.bounds, max_features
    )
    if not len(features.nodes):
        raise ValueError(
            "No sequence is frequent. Decrease min_support or min_count, or relax the constraints."
        )
    tree, node_map = extract_subtree(features.tree, features.nodes)
    nodes = node_map[features.nodes]
    counts = np.full((tree.n_nodes, database.n_classes), -1, np.int32)
    counts[nodes] = features.counts
    log_weights = compute_log_weights(tree, generator.item_weights, statistics)[nodes] - np.log(len(gapped))
    columns = None if codebook.classes is None else {CLASS_KEY: features.labels, LOG_WEIGHT_KEY: log_weights}
    return ModelState(context, PatternRows(PatternTree(tree, counts), nodes, statistics=columns))


def _mine_candidates(generator: CandidateGenerator, plan: SearchPlan, options: Options) -> Candidates:
    """Mine `plan`, with an automatic size limit and threshold where `options` set none."""
    if options.max_items is None:
        plan = generator.limit_pattern_size(plan, _BUDGET, options.max_length or _MAX_GAPPED_ITEMS)
    if options.has_threshold or options.top:
        return generator.mine_frequent(plan, options.top)
    return generator.mine_within_budget(plan, _BUDGET)


def _mark_adjacent(candidates: Candidates) -> Candidates:
    """Replace `->` by `>>` in `candidates` mined under `max_skip=0`, so any `max_skip` gives their counts."""
    tree = candidates.tree
    flags = np.int8(ADJACENT_FLAG) * ((tree.extension_type == S_STEP) & (tree.n_items > 1))
    return candidates._replace(tree=tree._replace(extension_type=tree.extension_type + flags))


def _filter_by_gain(candidates: Candidates, plan: SearchPlan) -> Candidates:
    """Return the `candidates` of the minimum size of `plan`, and those that improve on their subsequences.

    Without classes, return all.
    """
    if candidates.counts.shape[1] == 1:
        return candidates
    n_items = candidates.tree.n_items[candidates.nodes]
    improves = (candidates.gain >= _MIN_GAINS.take(n_items, mode="clip")) & (
        candidates.counts.sum(axis=1) >= _MIN_GROUPS
    )
    return candidates.select_rows((n_items <= plan.min_output_items) | improves)


def _merge_candidates(pools: list[Candidates]) -> Candidates:
    """Return the candidates of all `pools` in one tree. Of equal patterns, the first is kept."""
    tree, nodes = merge_trees([(pool.tree, pool.nodes) for pool in pools])
    columns = zip(*(pool[2:] for pool in pools), strict=True)
    merged = Candidates(tree, np.concatenate(nodes), *map(np.concatenate, columns))
    return merged.select_rows(~pd.Index(merged.nodes).duplicated())


def _rank_candidates(candidates: Candidates, n_groups: int) -> Candidates:
    """Return `candidates` by decreasing score and count, in round-robin order of their classes.

    Patterns that all `n_groups` groups contain are dropped, unless there are no others.
    """
    totals = candidates.counts.sum(axis=1)
    varies = totals < n_groups
    order = np.lexsort((candidates.tree.n_items[candidates.nodes], -totals, -candidates.score))
    order = order[varies[order]] if varies.any() else order
    class_ranks = pd.Series(order).groupby(candidates.labels[order]).cumcount().to_numpy()
    return candidates.select_rows(order[np.argsort(class_ranks, kind="stable")])


def _drop_duplicate_features(
    candidates: Candidates, database: SequenceDatabase, bounds: TimeBounds, max_features: int
) -> Candidates:
    """Return the first `max_features` of `candidates` whose supporting groups differ from all earlier ones'.

    Candidates are hashed by their counts, and by their supporting groups only where those hashes collide.
    """
    rng = np.random.default_rng(0)
    class_keys = rng.integers(2**63, size=database.n_classes)
    group_keys = rng.integers(2**63, size=database.n_groups)
    n_examined = max_features + max_features // 4
    while True:
        hashes = candidates.counts[:n_examined] @ class_keys
        if len(collisions := np.flatnonzero(pd.Index(hashes).duplicated(keep=False))):
            tree, node_map = extract_subtree(candidates.tree, candidates.nodes[collisions])
            offsets, groups = list_supporting_groups(
                database, tree, node_map[candidates.nodes[collisions]], bounds
            )
            hashes[collisions] = np.add.reduceat(group_keys[groups], offsets[:-1])
        distinct = np.flatnonzero(~pd.Index(hashes).duplicated())
        if len(distinct) >= max_features or n_examined >= len(candidates.nodes):
            return candidates.select_rows(distinct[:max_features])
        n_examined *= 4

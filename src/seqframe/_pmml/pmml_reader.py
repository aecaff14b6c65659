"""Reading a model from a PMML document.

A file is "native" if seqframe wrote it. It then has Extensions, and its rows are already in order.
"""

import gzip
import io
import math
import os
import zlib
from array import array
from contextlib import nullcontext
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from typing import IO, Any

import numpy as np

from seqframe import limits
from seqframe._core import ADJACENT_FLAG, I_STEP, DatasetStatistics, FlatPatterns, PatternTree, build_tree
from seqframe._encoding import Codebook
from seqframe._jit import sizes_to_offsets
from seqframe._options import Options
from seqframe._pmml import is_compressed
from seqframe._pmml.bulk_markup import MEASURE_COLUMNS, TIME_ATTRIBUTES
from seqframe._pmml.constraints_element import read_options
from seqframe._pmml.data_dictionary import EPOCHS, ModelSchema, get_declared_fields, read_schema
from seqframe._pmml.element_collector import ElementCollector
from seqframe._pmml.item_elements import ParsedItem, build_item_catalog
from seqframe._pmml.stream_parser import LIMIT_REMEDY, parse_stream
from seqframe._pmml.taxonomy_element import read_leaves, read_parents
from seqframe._pmml.xml_elements import (
    EXTENSION_FORMAT,
    Element,
    PMMLParseError,
    add_element_context,
    read_count,
    read_extensions,
    read_float,
)
from seqframe._results import (
    ModelContext,
    ModelState,
    PatternRows,
    PMMLMetadata,
    RuleRows,
    Timings,
    Weighting,
    compute_rule_measures,
    resolve_super_items,
)


def read_state(path: str | os.PathLike[str] | IO[bytes]) -> ModelState:
    """Return the model in `path`, which is a file path, PMML text or a binary file object."""
    name = "the PMML"
    encoding = None
    source: Any = nullcontext(path)
    if isinstance(path, str) and (text := path.lstrip("\ufeff \t\r\n")).startswith("<"):
        source = io.BytesIO(text.encode())
        encoding = "utf-8"
    elif isinstance(path, str | os.PathLike):
        name = os.path.expanduser(path)
        limits.check_limit("PMML_BYTES", os.path.getsize(name), f"The bytes of {name}", LIMIT_REMEDY)
        source = (gzip.open if is_compressed(name) else open)(name, "rb")
    elif isinstance(path, io.TextIOBase) or not hasattr(path, "read"):
        raise TypeError(f"path must be a path, PMML text or a binary file, got {type(path).__name__}.")
    collector = ElementCollector()
    try:
        with source as file:
            return _build_state(parse_stream(file, collector.get_handlers(), encoding), collector)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"Cannot read {name}: {error}") from None


def _build_state(model: Element, collector: ElementCollector) -> ModelState:
    """Return the state for the SequenceModel element `model`, whose bulk children are in `collector`."""
    extensions = read_extensions(model)
    if extensions.get("format", EXTENSION_FORMAT) not in range(1, EXTENSION_FORMAT + 1):
        raise PMMLParseError(
            model,
            f"has Extensions of format {extensions['format']!r}, but this release reads formats 1 to "
            f"{EXTENSION_FORMAT}. Upgrade seqframe.",
        )
    if not collector.counts:
        raise PMMLParseError(model, "has no Sequence.")
    is_native = "format" in extensions
    data_fields, derived_fields = get_declared_fields(model)
    declared_fields = data_fields | derived_fields
    schema = read_schema(model, declared_fields, is_native)
    parsed_items, super_items = (
        (collector.items, {}) if is_native else _apply_taxonomy(collector.items, schema, data_fields)
    )
    items, item_codes = build_item_catalog(model, parsed_items, schema.active, declared_fields, is_native)
    options = read_options(model, schema._replace(active=items.fields), extensions.get("format"))
    options = replace(options, super_items=super_items) if super_items else options
    defined_names = {*(options.super_items or ())}
    if defined_names - {*items.levels[-1]} or (
        options.taxonomy is None and {*items.levels[-1]} - defined_names
    ):
        raise PMMLParseError(model, "has super-items that do not match their definitions.")
    if options.taxonomy is not None:
        items = replace(
            items, parents=read_parents(declared_fields[str(items.fields[0].name)], items, options)
        )
    dataset = _read_dataset_statistics(model, extensions, schema)
    itemsets = [tuple(sorted(set(item_codes[indices].tolist()))) for indices in collector.itemsets]
    all_rows = _build_pattern_rows(
        model, collector, _expand_itemsets(collector, itemsets, options), dataset, is_native
    )
    timings = _build_timings(
        all_rows.pattern_tree.tree.length[all_rows.nodes], collector.sequence_timings, schema
    )

    with add_element_context(model, "has an invalid chosen or discovery Extension"):
        auto_options = tuple(extensions.get("chosen", ()))
        discovery = dict(extensions.get("discovery", {}))
    with add_element_context(model, "has an invalid fittedFormat Extension"):
        fitted_format = int(extensions.get("fittedFormat", extensions["format"])) if is_native else None
    context = ModelContext(
        options=options,
        codebook=Codebook(
            group=schema.group,
            order=schema.order,
            items=replace(items, has_flag_fields=True) if extensions.get("flags") else items,
            time_encoding=schema.time_encoding,
            label=schema.label,
            classes=schema.classes,
            time_of_day=schema.time_of_day,
        ),
        bounds=schema.time_encoding.encode_bounds(options),
        dataset_statistics=dataset,
        min_count=_read_min_count(model, extensions, options, dataset, schema),
        database=None,
        pmml_metadata=PMMLMetadata(
            name=model.get("modelName"),
            algorithm=model.get("algorithmName"),
            scorable=model.get("isScorable", "true").strip().lower() not in ("false", "0"),
            derived_fields=tuple(
                str(field.name) for field in items.fields if str(field.name) in derived_fields
            ),
            epoch=schema.epoch if schema.order and schema.order.dtype in EPOCHS else None,
            itemset_support=dict(zip(itemsets, collector.itemset_support, strict=True)),
            pattern_rows=all_rows,
            timings=timings,
            fitted_format=fitted_format,
        ),
        auto_options=auto_options,
        discovery=discovery,
        weighting=None if options.weight is None else _read_weighting(model, extensions, dataset),
    )
    with add_element_context(model, "has an invalid super-item"):
        resolve_super_items(context.codebook, options, include_taxonomy=False)
    listed_rows, positions = _select_listed_rows(model, collector, all_rows, is_native)
    rules, rule_timings = _build_rules(collector, all_rows, context, schema, is_native)
    return ModelState(context, listed_rows, rules, stored_timings=(timings.take(positions), rule_timings))


def _apply_taxonomy(
    items: list[ParsedItem], schema: ModelSchema, data_fields: dict[str, Element]
) -> tuple[list[ParsedItem], dict[str, list[str]]]:
    """Turn the `items` that are parents in the item field's Taxonomy into super-items.

    Return the items, extended by the members that had no Item element, and the members of each super-item.
    """
    field = data_fields.get(str(schema.active[0].name)) if len(schema.active) == 1 else None
    leaves = {} if field is None else read_leaves(field)
    super_items = {item.value: leaves[item.value] for item in items if leaves.get(item.value)}
    missing_members = {*chain.from_iterable(super_items.values())} - {item.value for item in items}
    marked_items = [item._replace(is_super_item=item.value in super_items) for item in items]
    return marked_items + [ParsedItem(None, member) for member in sorted(missing_members)], super_items


def _read_dataset_statistics(
    model: Element, extensions: dict[str, Any], schema: ModelSchema
) -> DatasetStatistics:
    """Return the size of the mined data, from the attributes and the `extensions` of `model`."""
    n_groups = read_count(model, "numberOfTransactionGroups", None)
    mean_width = read_float(model, "avgNumberOfItemsPerTransaction")
    class_sizes = (n_groups or 0,)
    if schema.classes is not None:
        with add_element_context(model, "has an invalid classSizes Extension"):
            class_sizes = tuple(array("i", extensions["classSizes"]))
            if (
                len(class_sizes) != len(schema.classes)
                or min(class_sizes) < 0
                or sum(class_sizes) != n_groups
            ):
                raise ValueError("it must have a size per class, and total numberOfTransactionGroups.")
    return DatasetStatistics(
        n_groups=n_groups or None,
        n_events=read_count(model, "numberOfTransactions", None, maximum=2**53),
        mean_width=mean_width if math.isfinite(mean_width) else None,
        max_width=read_count(model, "maxNumberOfItemsPerTransaction", None),
        max_length=read_count(model, "maxNumberOfTAsPerTAGroup", None),
        class_sizes=class_sizes,
    )


def _read_min_count(
    model: Element,
    extensions: dict[str, Any],
    options: Options,
    dataset: DatasetStatistics,
    schema: ModelSchema,
) -> int | dict[Any, int] | None:
    """Return the minCount Extension or, for another producer's file, the count that its support implies."""
    with add_element_context(model, "has an invalid minCount Extension"):
        if isinstance(min_count := extensions.get("minCount"), list) and schema.classes is not None:
            return dict(zip(schema.classes.tolist(), map(int, min_count), strict=True))
        if min_count is not None:
            return int(min_count)
    if "format" not in extensions and isinstance(options.min_support, float) and dataset.n_groups:
        return math.ceil(Fraction(str(options.min_support)) * dataset.n_groups)
    return None


def _read_weighting(model: Element, extensions: dict[str, Any], dataset: DatasetStatistics) -> Weighting:
    """Return the classWeights and minSupports Extensions of a `model` that has the argument `weight`."""
    with add_element_context(model, "has an invalid classWeights or minSupports Extension"):
        weights = list(map(float, extensions["classWeights"]))
        supports = list(map(float, extensions.get("minSupports", ())))
        if len(weights) != len(dataset.class_sizes) or len(supports) not in (0, len(weights)):
            raise ValueError("it must have a number per class.")
    return Weighting(weights, supports or None)


def _expand_itemsets(
    collector: ElementCollector, itemsets: list[tuple[int, ...]], options: Options
) -> FlatPatterns:
    """Return the collected sequences with each itemset reference replaced by its item codes in `itemsets`.

    Itemsets that are joined by a sameTimeWindow Delimiter are merged into one event.
    """
    references = np.array(collector.itemset_references)
    reference_types = np.array(collector.extension_types)
    if options.max_skip == 0:  # then gap="false" is redundant
        reference_types &= ~ADJACENT_FLAG
    itemset_offsets = np.cumsum([0, *map(len, itemsets)], dtype=np.int64)
    members = np.fromiter(chain.from_iterable(itemsets), np.int64)
    sizes = np.diff(itemset_offsets)[references]
    stops = np.cumsum(sizes, dtype=np.int64)
    limits.check_limit("PMML_ITEMS", int(stops[-1]), "The items of all sequences in the file", LIMIT_REMEDY)
    codes = members[np.repeat(itemset_offsets[references + 1] - stops, sizes) + np.arange(stops[-1])]
    starts_event = reference_types != I_STEP
    events = np.cumsum(starts_event, dtype=np.int64) - 1
    keys = np.repeat(events, sizes) << 32 | codes  # (event, item code) pairs
    keys = keys if starts_event.all() else np.unique(keys)
    event_offsets = np.searchsorted(keys, np.arange(events[-1] + 2, dtype=np.int64) << 32)
    extension_types = np.full(len(keys), I_STEP, np.int8)
    extension_types[event_offsets[:-1]] = reference_types[starts_event]
    offsets = np.append(event_offsets[events[np.array(collector.reference_offsets[:-1])]], len(keys))
    return FlatPatterns(offsets, extension_types, (keys & (2**32 - 1)).astype(np.int32))


def _build_pattern_rows(
    model: Element,
    collector: ElementCollector,
    patterns: FlatPatterns,
    dataset: DatasetStatistics,
    is_native: bool,
) -> PatternRows:
    """Return a row for each of `patterns`, the collected Sequence elements, with its counts and support."""
    totals = np.array(collector.counts)
    row_counts = totals[:, None]
    if len(dataset.class_sizes) > 1:
        with add_element_context(model, "has invalid classCounts Extensions"):
            row_counts = np.array(collector.class_counts).reshape(len(totals), len(dataset.class_sizes))
            is_in_range = (row_counts >= 0) & (row_counts <= dataset.class_sizes)
            if not is_in_range.all() or (row_counts.sum(axis=1) != totals).any():
                raise ValueError(
                    "they must be within classSizes, and total the occurrence of their Sequence."
                )
    tree, nodes = build_tree(patterns)
    counts = np.full((tree.n_nodes, len(dataset.class_sizes)), -1, np.int32)
    counts[nodes[::-1]] = row_counts[::-1]  # the first of two equal patterns is kept
    pattern_tree = PatternTree(tree, counts)
    support = np.array(collector.support)
    if dataset.n_groups and not is_native:
        totals = pattern_tree.total_counts[nodes]
        np.copyto(support, totals / dataset.n_groups, where=np.isnan(support) & (totals >= 0))
    return PatternRows(pattern_tree, nodes, collector.sequence_ids.get_integer_ids(), support)


def _select_listed_rows(
    model: Element, collector: ElementCollector, all_rows: PatternRows, is_native: bool
) -> tuple[PatternRows, np.ndarray]:
    """Return the rows of `SequenceModel.sequences` with their statistics, and their positions in `all_rows`.

    Patterns marked rulesOnly are omitted. Another producer's are sorted by decreasing count, then by size.
    """
    pattern_tree, nodes, ids, support, _ = all_rows
    assert ids is not None
    assert support is not None
    positions = np.flatnonzero(np.array(collector.is_rules_only) == 0)
    if not is_native:
        listed = nodes[positions]
        positions = positions[
            np.lexsort((pattern_tree.tree.n_items[listed], -pattern_tree.total_counts[listed]))
        ]
    with add_element_context(model, "has invalid figures Extensions"):
        names = collector.statistics[0] if collector.statistics else ()
        statistics = {name: np.array([row[name] for row in collector.statistics]) for name in names}
        if any(
            column.shape != positions.shape or column.dtype.kind not in "bif"
            for column in statistics.values()
        ):
            raise ValueError("each listed Sequence must have a number for each statistic.")
    rows = PatternRows(pattern_tree, nodes[positions], ids[positions], support[positions], statistics or None)
    return rows, positions


def _build_rules(
    collector: ElementCollector,
    all_rows: PatternRows,
    context: ModelContext,
    schema: ModelSchema,
    is_native: bool,
) -> tuple[RuleRows, Timings]:
    """Return the collected rules, whose sides are in `all_rows`, and their timings.

    Another producer's rules are sorted by decreasing confidence, then by decreasing count.
    """
    table = np.array(collector.rules).reshape(-1, 4)
    measures = np.array(collector.rule_measures).reshape(-1, len(MEASURE_COLUMNS))
    order = np.arange(len(table)) if is_native else np.lexsort((-table[:, 3], -measures[:, 1]))
    antecedents, extension_types, consequents, counts = np.ascontiguousarray(table[order].T)
    if context.options.max_skip == 0:  # then gap="false" is redundant
        extension_types &= ~ADJACENT_FLAG
    if context.bounds.per_event and len(collector.followed_counts) != len(table):
        raise ValueError("it has per='event', but not every SequenceRule has a followed Extension.")
    has_values = context.options.value is not None
    if has_values and len(collector.consequent_values) != len(table):
        raise ValueError(
            "it has the argument value, but not every SequenceRule has a consequentValue Extension."
        )
    rules = RuleRows(
        pattern_tree=all_rows.pattern_tree,
        antecedent=all_rows.nodes[antecedents],
        extension_type=extension_types.astype(np.int8),
        consequent=all_rows.nodes[consequents],
        count=counts,
        ids=collector.rule_ids.get_integer_ids()[order],
        followed_count=np.array(collector.followed_counts, np.int32) if context.bounds.per_event else None,
        consequent_value=np.array(collector.consequent_values) if has_values else None,
    )
    assert all_rows.support is not None
    stored = dict(zip(MEASURE_COLUMNS.values(), np.ascontiguousarray(measures[order].T), strict=True))
    return (
        rules._replace(
            stored_measures=_fill_missing_measures(context, rules, stored, all_rows.support[consequents])
        ),
        _build_timings(np.full(len(table), 2), collector.rule_timings, schema).take(order),
    )


def _fill_missing_measures(
    context: ModelContext, rules: RuleRows, stored: dict[str, np.ndarray], consequent_support: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the `stored` measures of `rules` and their lift, with NaN filled from the counts if known."""
    derived = compute_rule_measures(context, rules)
    has_counts = np.minimum.reduce([derived[name] for name in derived if name.endswith("count")]) >= 0
    has_counts &= context.dataset_statistics.n_groups is not None
    for name, column in stored.items():
        np.copyto(column, derived[name], where=has_counts & np.isnan(column))
    stored["confidence"][(derived["antecedent_count"] == 0) & (stored["confidence"] == 0)] = np.nan  # 0 / 0
    if rules.followed_count is not None:
        return stored | {"lift": derived["lift"]}
    with np.errstate(all="ignore"):
        lift = stored["confidence"] / consequent_support
    # Where they agree, prefer the lift from the counts: it is rounded as it was when the model was mined.
    is_consistent = has_counts & np.isclose(lift, derived["lift"], rtol=1e-12, atol=0)
    return stored | {"lift": np.where(is_consistent, derived["lift"], lift)}


def _build_timings(interval_counts: np.ndarray, statistics: array, schema: ModelSchema) -> Timings:
    """Convert flat `statistics` from the file's time unit to ticks, with `interval_counts` rows per entry."""
    with np.errstate(over="ignore"):
        ticks = np.frombuffer(statistics).reshape(-1, len(TIME_ATTRIBUTES)) * float(schema.ticks_per_unit)
    ticks[np.isinf(ticks)] = np.nan
    return Timings(sizes_to_offsets(interval_counts), ticks)

"""Writing a model as a PMML document."""

import gzip
import io
import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial
from importlib import metadata as package_metadata
from itertools import batched, chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from lxml import etree

from seqframe import limits
from seqframe._core import ADJACENT_FLAG, flatten_patterns
from seqframe._io import open_atomic, require_writable
from seqframe._jit import get_thread_count, limit_threads, run_concurrently
from seqframe._options import validate_choice
from seqframe._pmml import PMML_VERSIONS, bulk_markup, id_assignment, interoperability, is_compressed
from seqframe._pmml.constraints_element import write_constraints
from seqframe._pmml.data_dictionary import build_schema, write_schema
from seqframe._pmml.item_elements import write_items
from seqframe._pmml.redaction import redact_context
from seqframe._pmml.taxonomy_element import write_taxonomy
from seqframe._pmml.xml_elements import (
    EXTENSION_FORMAT,
    Element,
    format_attributes,
    make_element,
    make_extension,
)
from seqframe._results import (
    ModelContext,
    ModelState,
    Timings,
    compute_rule_measures,
    get_pattern_timings,
    get_rule_timings,
    resolve_selection,
)

BATCH_SIZE = 20_000  # the item references, itemset references or rule sides that are formatted at once
BATCHES_PER_MEASUREMENT = 25  # measuring the timings of several batches at once shares their prefixes
_BYTES_PER_ITEMSET_REFERENCE = 220
_BYTES_PER_RULE = 600


def write_pmml(
    model: ModelState,
    path: str | os.PathLike[str] | None,
    version: str,
    model_name: str | None,
    sequences: Any,
    rules: Any,
) -> str | None:
    """Write the selected `sequences` and `rules` of `model` to `path`, or return the text if it is None."""
    version = validate_choice("version", str(version), PMML_VERSIONS)
    if path is not None:
        require_writable(path)
    pattern_positions = np.sort(resolve_selection(model, sequences, "sequences"))
    if not len(pattern_positions):
        remedy = (
            "No significant sequences were found." if model.context.discovery else "Decrease the threshold."
        )
        cause = f"the model has none. {remedy}" if sequences is None else "sequences selects none."
        raise ValueError(f"PMML requires at least one sequence, but {cause}")
    writer = _DocumentWriter(model, pattern_positions, np.sort(resolve_selection(model, rules, "rules")))
    size = writer.estimate_bytes()
    remedy = "Select fewer rows with sequences= and rules=, or increase the threshold or min_confidence."
    limits.check_limit("PMML_BYTES", size, "The estimated bytes of PMML", remedy)
    if path is None:
        limits.check_limit("TEXT_BYTES", size, "The estimated bytes of PMML text", f"Pass a path. {remedy}")
        buffer = io.BytesIO()
        writer.write_document(buffer, version, model_name)
        return str(buffer.getbuffer(), "utf-8")
    with (
        open_atomic(path) as file,
        gzip.GzipFile("", "wb", 6, file) if is_compressed(path) else nullcontext(file) as stream,
    ):
        writer.write_document(stream, version, model_name)
    return None


class _DocumentWriter:
    """Streams the PMML document for the patterns and rules of `model` at the given row positions."""

    def __init__(self, model: ModelState, pattern_positions: np.ndarray, rule_positions: np.ndarray) -> None:
        self.model = model
        self.rule_positions = rule_positions
        self.sequence_ids = id_assignment.assign_sequence_ids(model, pattern_positions, rule_positions)
        self.schema = build_schema(model.context)
        # Under max_skip=0, every Delimiter has gap="false".
        self.adjacency_flag = np.int8(ADJACENT_FLAG * (model.context.options.max_skip == 0))

    def estimate_bytes(self) -> int:
        """Return the approximate size of the uncompressed document."""
        blocks = self.sequence_ids.blocks
        n_references = sum(int(block.prefix_tree.length[block.row_nodes].sum()) for block in blocks)
        return _BYTES_PER_ITEMSET_REFERENCE * n_references + _BYTES_PER_RULE * len(self.rule_positions)

    def write_document(self, file: BinaryIO | gzip.GzipFile, version: str, model_name: str | None) -> None:
        """Write the document to `file` in this PMML `version`, with only the items that it needs."""
        itemsets = id_assignment.assign_itemset_ids(self.sequence_ids.blocks)
        context, kept_codes = redact_context(self.model.context, itemsets.tree.item[1:])
        dictionary, mining_schema = write_schema(
            self.schema, write_taxonomy(context), context.options.tiebreak
        )
        namespace = "http://www.dmg.org/PMML-" + version.replace(".", "_")
        with limit_threads(context.options.threads), etree.xmlfile(file, encoding="UTF-8") as xml:
            xml.write_declaration()
            with xml.element("PMML", {"xmlns": namespace, "version": version}):
                for element in _make_header(context), dictionary:
                    _write_indented(xml, element, 1)
                xml.write("\n  ")
                with xml.element("SequenceModel", _format_model_attributes(context, model_name)):
                    for element in chain(
                        _make_model_extensions(context),
                        [mining_schema, write_constraints(context, self.schema)],
                        write_items(context.codebook.items, version),
                    ):
                        _write_indented(xml, element, 2)
                    xml.write("\n")
                    xml.flush()  # the remaining elements bypass lxml
                    for elements in chain(
                        self._iter_itemsets(itemsets, kept_codes),
                        self._iter_sequences(itemsets),
                        self._iter_rules(),
                    ):
                        file.write(bulk_markup.get_text_buffer(elements))
                    xml.write("  ")
                xml.write("\n")
        file.write(b"\n")

    def _iter_itemsets(
        self, itemsets: id_assignment.ItemsetIndex, kept_codes: np.ndarray
    ) -> Iterator[pa.Array]:
        """Yield batches of Itemset elements. The id of an Item is its index in `kept_codes` plus 1."""
        support = id_assignment.compute_itemset_support(self.model.context, itemsets)
        for batch in _split_into_batches(itemsets.tree.n_items[itemsets.nodes], BATCH_SIZE):
            members = flatten_patterns(itemsets.tree, itemsets.nodes[batch])
            yield bulk_markup.format_itemsets(
                np.arange(batch.start, batch.stop) + 1,
                members._replace(item=np.searchsorted(kept_codes, members.item) + 1),
                support[batch],
            )

    def _iter_sequences(self, itemsets: id_assignment.ItemsetIndex) -> Iterator[pa.Array]:
        """Yield batches of Sequence elements: the selected patterns, then the other sides of the rules."""
        blocks, block_ids, _ = self.sequence_ids
        for block, ids, itemset_ids in zip(blocks, block_ids, itemsets.ids_by_node, strict=True):
            statistics = self.model.stored_statistics if block is blocks[0] else None
            yield from self._format_batches(
                partial(self._format_sequences, block, ids, itemset_ids, statistics),
                partial(get_pattern_timings, block.model),
                block.positions,
                block.prefix_tree.length[block.row_nodes],
            )

    def _format_sequences(
        self,
        block: id_assignment.SequenceBlock,
        ids: np.ndarray,
        itemset_ids: np.ndarray,
        statistics: dict[str, np.ndarray] | None,
        batch: slice,
        timings: np.ndarray,
    ) -> pa.Array:
        """Return the Sequence elements of a `batch` of `block`. Without `statistics`, they are rule sides."""
        rows = block.model.pattern_rows
        positions = block.positions[batch]
        nodes = rows.nodes[positions]
        references = id_assignment.get_itemset_references(block.prefix_tree, itemset_ids, nodes)
        counts = rows.pattern_tree.counts[nodes]
        return bulk_markup.format_sequences(
            ids[batch],
            references._replace(extension_type=references.extension_type | self.adjacency_flag),
            counts,
            counts.sum(axis=1) / self.model.context.n_units
            if rows.support is None
            else rows.support[positions],
            timings,
            rules_only=statistics is None,
            statistics={name: column[positions] for name, column in (statistics or {}).items()},
        )

    def _iter_rules(self) -> Iterator[pa.Array]:
        """Yield batches of SequenceRule elements."""
        sizes = np.broadcast_to(2, len(self.rule_positions))
        get_timings = partial(get_rule_timings, self.model)
        return self._format_batches(self._format_rules, get_timings, self.rule_positions, sizes)

    def _format_rules(self, batch: slice, timings: np.ndarray) -> pa.Array:
        """Return the SequenceRule elements of a `batch` of the selected rules."""
        rules = self.model.rule_rows.take(self.rule_positions[batch])
        measures = compute_rule_measures(self.model.context, rules)
        measures["confidence"] = np.nan_to_num(measures["confidence"])  # PMML requires it, also for 0 / 0
        return bulk_markup.format_rules(
            self.sequence_ids.side_ids[rules.antecedent],
            rules.extension_type | self.adjacency_flag,
            self.sequence_ids.side_ids[rules.consequent],
            timings,
            {"followed": rules.followed_count, "consequentValue": rules.consequent_value},
            id=self.rule_positions[batch] if rules.ids is None else rules.ids,
            numberOfSets=rules.tree.length[rules.antecedent] + rules.tree.length[rules.consequent],
            occurrence=rules.count,
            **{attribute: measures[column] for attribute, column in bulk_markup.MEASURE_COLUMNS.items()},
        )

    def _format_batches(
        self,
        format_batch: Callable[[slice, np.ndarray], pa.Array],
        get_timings: Callable[[np.ndarray], Timings],
        positions: np.ndarray,
        sizes: np.ndarray,
    ) -> Iterator[pa.Array]:
        """Yield `format_batch(batch, timings)` for slices of `positions` whose `sizes` total `BATCH_SIZE`.

        The timings come from `get_timings`, and are converted to the time unit of the file. Each thread
        formats one batch at a time.
        """
        for chunk in _split_into_batches(sizes, BATCHES_PER_MEASUREMENT * BATCH_SIZE):
            offsets, ticks = get_timings(positions[chunk])
            timings = ticks / float(self.schema.ticks_per_unit)
            jobs = (
                partial(
                    format_batch,
                    slice(chunk.start + batch.start, chunk.start + batch.stop),
                    timings[offsets[batch.start] : offsets[batch.stop]],
                )
                for batch in _split_into_batches(sizes[chunk], BATCH_SIZE)
            )
            for concurrent_jobs in batched(jobs, get_thread_count(), strict=False):
                yield from run_concurrently(*concurrent_jobs)


def _split_into_batches(sizes: np.ndarray, batch_size: int) -> Iterator[slice]:
    """Return consecutive slices of `sizes`, each of which totals about `batch_size`."""
    stops = (np.flatnonzero(np.diff(np.cumsum(sizes) // batch_size, append=-1)) + 1).tolist()
    return map(slice, [0, *stops], stops, strict=False)


def _write_indented(xml: Any, element: Element, depth: int) -> None:
    """Write `element` on a new line of the incremental writer `xml`, indented by `depth` levels."""
    etree.indent(element, level=depth)
    xml.write("\n" + "  " * depth, element)


def _make_header(context: ModelContext) -> Element:
    """Return the Header element, with the seqframe version and the current time."""
    timestamp = make_element("Timestamp")
    timestamp.text = datetime.now(UTC).isoformat(timespec="seconds")
    return make_element(
        "Header",
        make_element("Application", name="seqframe", version=package_metadata.version("seqframe")),
        timestamp,
        description=interoperability.describe_counting(context),
    )


def _format_model_attributes(context: ModelContext, model_name: str | None) -> dict[str, str]:
    """Return the XML attributes of the SequenceModel element, without those whose value is unknown."""
    dataset = context.dataset_statistics
    metadata = context.pmml_metadata
    return format_attributes(
        "SequenceModel",
        modelName=model_name if model_name is not None else (metadata and metadata.name) or "seqframe",
        functionName="sequences",
        algorithmName=metadata.algorithm if metadata else "cSPADE",
        numberOfTransactions=dataset.n_events,
        maxNumberOfItemsPerTransaction=dataset.max_width,
        avgNumberOfItemsPerTransaction=dataset.mean_width,
        numberOfTransactionGroups=dataset.n_groups,
        maxNumberOfTAsPerTAGroup=dataset.max_length,
        avgNumberOfTAsPerTAGroup=dataset.n_events
        and dataset.n_groups
        and dataset.n_events / dataset.n_groups,
        isScorable="false" if metadata and not metadata.scorable else None,
    )


def _make_model_extensions(context: ModelContext) -> list[Element]:
    """Return the Extension elements of the SequenceModel element that apply to this model."""
    min_count = context.min_count
    has_classes = context.codebook.classes is not None
    values = {
        "format": EXTENSION_FORMAT,
        "fittedFormat": None if context.fitted_format == EXTENSION_FORMAT else context.fitted_format,
        "minCount": list(min_count.values()) if isinstance(min_count, dict) else min_count,
        "classSizes": list(context.dataset_statistics.class_sizes) if has_classes else None,
        "classWeights": context.weighting and context.weighting.class_weights,
        "minSupports": context.weighting and context.weighting.min_supports,
        "flags": context.codebook.items.has_flag_fields or None,
        "chosen": context.auto_options or None,
        "discovery": context.discovery or None,
    }
    return [make_extension(name, value) for name, value in values.items() if value is not None]

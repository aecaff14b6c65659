"""`recommend`: the items that each group's next event is most likely to contain."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe import limits
from seqframe._core import SequenceDatabase
from seqframe._encoding import EncodedTable, encode_table
from seqframe._io import load_frame
from seqframe._jit import limit_threads
from seqframe._options import Options, to_item_tuple
from seqframe._recommend.feature_extraction import FeatureBlock, FeatureExtractor
from seqframe._recommend.histories import RecommendOptions
from seqframe._recommend.item_ranking import Ranking, rank_items
from seqframe._recommend.next_item_rules import mine_pattern_families
from seqframe._recommend.weight_fitting import fit_weights
from seqframe._results import build_frame, find_excluded_codes, stringify_mixed_values, to_text_array

_OPTIONAL_COLUMNS = ("field", "name")


def recommend_items(data: Any, options: Options, top: int, new_only: bool) -> pd.DataFrame:
    """Return the result of `recommend` on `data`: up to `top` rows per group."""
    with limit_threads(options.threads):
        encoded, database, recommend_options = encode_recommend_input(data, options, top, new_only)
        ranking, extractor = rank_next_items(database, recommend_options)
        catalog = encoded.codebook.items
        is_filled = ranking.items >= 0
        groups, ranks = np.nonzero(is_filled)
        codes = ranking.items[is_filled]
        all_codes = np.arange(len(catalog))
        columns: dict[Any, Any] = {
            **encoded.get_group_columns(groups),
            "rank": ranks + 1,
            "item": stringify_mixed_values(catalog.get_values(all_codes)).take(codes).array,
        }
        if len(catalog.fields) > 1 and not catalog.has_flag_fields:
            field_names = pa.array([str(field.name) for field in catalog.fields], pa.large_string())
            columns["field"] = to_text_array(field_names.take(catalog.field_indices[codes]))
        if catalog.names is not None:
            columns["name"] = to_text_array(
                pa.array(catalog.names, pa.large_string(), from_pandas=True).take(codes)
            )
        reasons = extractor.format_reasons(ranking.reasons[is_filled], catalog.format_items(all_codes))
        return build_frame(
            columns | {"score": ranking.probabilities[is_filled], "because": to_text_array(reasons)},
            "id",
            reserved_names=_OPTIONAL_COLUMNS,
        )


def encode_recommend_input(
    data: Any, options: Options, top: int, new_only: bool
) -> tuple[EncodedTable, SequenceDatabase, RecommendOptions]:
    """Return `data` encoded, its database without classes and excluded items, and the ranking options.

    `top` is capped at the number of items. Raise LimitError if the result could have too many rows.
    """
    encoded = encode_table(load_frame(data, options), options)
    database = encoded.database._replace(labels=np.zeros_like(encoded.database.labels), n_classes=1)
    if options.exclude:
        database = database.drop_items(
            find_excluded_codes(to_item_tuple(options.exclude), encoded.codebook.items)
        )
    if not len(database.items):
        raise ValueError(
            "exclude leaves no item to recommend: it lists every item of the table. Exclude fewer items."
        )
    top = min(top, database.n_items)
    limits.check_limit(
        "FRAME_ROWS",
        database.n_groups * top,
        f"The recommendations for {database.n_groups:,} groups with top={top}",
        "Decrease top, or pass fewer groups.",
    )
    return encoded, database, RecommendOptions(top, new_only)


def rank_next_items(
    database: SequenceDatabase, options: RecommendOptions
) -> tuple[Ranking, FeatureExtractor]:
    """Fit the model to `database`. Return each group's ranked next items, and the feature extractor."""
    patterns = mine_pattern_families(database)
    weights = fit_weights(database, patterns, options)
    extractor = FeatureExtractor(database, patterns, options.n_candidates)
    popularity_weights, block_weights = np.split(weights, [extractor.popularity.shape[1]])

    def build_score_blocks(histories: SequenceDatabase) -> list[FeatureBlock]:
        """Return the feature blocks of `histories`, each reduced to one feature: its weighted sum."""
        blocks = extractor.build_blocks(histories)
        boundaries = np.cumsum([block.features.shape[1] for block in blocks[:-1]])
        return [
            block._replace(features=block.features @ column)
            for block, column in zip(blocks, np.split(block_weights[:, None], boundaries), strict=True)
        ]

    return rank_items(
        database, extractor.popularity @ popularity_weights, build_score_blocks, options
    ), extractor

"""The input and the output that the three calls share: the encoded table, and a block of rows per segment."""

from typing import Any

import numpy as np
import pandas as pd

from seqframe._core import LocalDatabase, SequenceDatabase
from seqframe._encoding import Codebook, encode_table
from seqframe._io import load_frame
from seqframe._options import Options
from seqframe._queries import SegmentKeys, build_segment_columns
from seqframe._results import build_frame


def encode_local(data: Any, options: Options) -> tuple[LocalDatabase, Codebook]:
    """Load and encode all rows of the table `data`."""
    encoded = encode_table(load_frame(data, options), options)
    return LocalDatabase(encoded.database), encoded.codebook


def count_classes(codebook: Codebook) -> int:
    """Return the number of classes of `codebook`, or 1 if it has none."""
    return 1 if codebook.classes is None else len(codebook.classes)


def get_group_classes(database: SequenceDatabase, n_classes: int) -> np.ndarray:
    """Return the int64 class code of each group. With `n_classes=1`, the classes of `database` are pooled."""
    return database.labels * np.int64(n_classes > 1)


def get_class_keys(codebook: Codebook) -> SegmentKeys:
    """Return the classes of `codebook` as the keys of segments."""
    return {} if codebook.classes is None else {"label": pd.Series(codebook.classes)}


def build_segment_frame(keys: SegmentKeys, codes: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
    """Return a frame of `columns`, preceded by the `keys` of each row's segment, which `codes` gives."""
    return build_frame({**build_segment_columns(keys, codes), **columns}, "id").reset_index(drop=True)

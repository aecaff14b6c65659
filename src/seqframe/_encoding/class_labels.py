"""Derive the class of each group from the `label` column."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from seqframe._encoding.factorization import Factorized, remap_keys
from seqframe._encoding.values import find_value_indices


def encode_class_labels(
    column_name: Hashable, labels: Factorized, group: Factorized, model_classes: pd.Index | None
) -> tuple[np.ndarray, pd.Index]:
    """Return the class code of each group, in order of group id, and the classes that the codes index.

    `labels` and `group` have one entry per row. Rows may lack a label, but each group must have exactly
    one distinct label. The classes are `model_classes` if given, and otherwise the sorted labels.
    """
    group = group.rank_values()
    labels = labels.rank_values()
    classes = labels.values
    has_label = labels.keys >= 0 if labels.has_missing() else None
    row_groups = group.select_rows(has_label).keys
    row_classes = labels.select_rows(has_label).keys
    class_codes = np.full(len(group.values), -1, np.int32)
    class_codes[row_groups] = row_classes
    if (is_conflict := remap_keys(row_groups, class_codes) != row_classes).any():
        invalid_group = row_groups[is_conflict].min()
        raise ValueError(
            f"label={column_name!r} varies within group {group.values[[invalid_group]].tolist()[0]!r}, "
            f"which has {classes[np.unique(row_classes[row_groups == invalid_group])][:3].tolist()}. "
            "Assign one class to each group."
        )
    if (class_codes < 0).any():
        raise ValueError(
            f"label={column_name!r} is missing for {np.count_nonzero(class_codes < 0):,} group(s), such as "
            f"{group.values[class_codes < 0][:1].tolist()[0]!r}. Fill in the labels, or drop those groups."
        )
    if model_classes is None:
        return class_codes, classes
    model_codes = find_value_indices(model_classes, classes)
    if (model_codes < 0).any():
        raise ValueError(
            f"label={column_name!r} contains {classes[model_codes < 0].tolist()[0]!r}, which is not a class "
            f"of the model, such as {model_classes[:3].tolist()}. Correct the label, or drop those groups."
        )
    return model_codes[class_codes], model_classes

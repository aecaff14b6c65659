"""Assertions that a model's DataFrames equal those of the reference implementation, `naive.Model`."""

import numpy as np

from seqframe.model import get_model_state
from tests import naive


def list_rows(frame, columns):
    """Return the rows of `frame` as tuples of the values in `columns`."""
    return list(zip(*(frame[column].tolist() for column in columns), strict=True))


def get_sequence_counts(model):
    """Return `{text: count}` for the sequences of `model`."""
    return dict(list_rows(model.sequences, ["sequence", "count"]))


def assert_sequences(model, expected):
    """Assert that `model.sequences` has the rows of the reference model `expected`, in order."""
    assert model.n_groups == expected.n_groups
    assert (
        list_rows(model.sequences, ["sequence", "count", "support", "length", "n_items"])
        == expected.sequences
    )


def assert_rules(frame, expected, row_type=naive.Rule, ignored_columns=()):
    """Assert that `frame` has the `expected` rules and is sorted. The order of ties is unspecified."""
    columns = [name for name in row_type._fields if name not in ignored_columns]
    actual = sorted(list_rows(frame, columns))
    expected = [tuple(getattr(row, name) for name in columns) for row in expected]
    assert [row[:3] for row in actual] == [row[:3] for row in expected]
    measures = [np.array([row[3:] for row in side], float) for side in (actual, expected)]
    np.testing.assert_allclose(*measures, rtol=1e-9)
    sort_keys = list_rows(frame, ["confidence", "count"])
    assert sort_keys == sorted(sort_keys, reverse=True)


def assert_model(model, expected):
    """Assert that the sequences, threshold and rules of `model` are those of the reference `expected`."""
    assert_sequences(model, expected)
    if not expected.get("top"):
        assert model.min_count == expected.min_count
    assert_rules(model.rules, expected.rules)
    if expected.get("label"):
        options = get_model_state(model).context.options
        # The reference has only Fisher's test. The other tests have references of their own.
        ignored_columns = ("p_value", "p_adjusted") if options.has_follow_up or options.has_users else ()
        if options.has_users and not options.has_follow_up:  # the design effect widens the interval
            ignored_columns += ("odds_low", "odds_high")
        assert_rules(model.class_rules, expected.class_rules, naive.ClassRule, ignored_columns)

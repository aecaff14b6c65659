"""Check that a model survives both ways of storing it."""

import pickle

import pandas as pd

import seqframe


def assert_frames_are_stored(model, check_exact=True):
    """Assert that PMML and a pickle both preserve the frames and the threshold of `model`."""
    for copy in seqframe.read_pmml(model.to_pmml()), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(copy.sequences, model.sequences, check_exact=True)
        pd.testing.assert_frame_equal(copy.rules, model.rules, check_exact=check_exact)
        pd.testing.assert_frame_equal(copy.class_rules, model.class_rules)
        assert (copy.min_count, copy.min_support) == (model.min_count, model.min_support)

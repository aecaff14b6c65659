"""A pickle or a PMML file contains the results and no other data from the table."""

import pickle

import numpy as np
import pytest

from tests.support.pmml_checks import assert_round_trips
from tests.support.tables import COLUMNS, parse_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.DataWarning")
TIME_OFFSET = 7_654_321_987


def build_patient_table(n_groups=30):
    """Return a table in which every group id and every infrequent item contains "secret"."""
    frame = parse_table("; ".join(["flu@1 rest@2"] * n_groups + ["flu@1 secret_item@2 secret_too@3"]))
    frame = frame.assign(group="secret_" + frame["group"].astype(str), time=frame["time"] + TIME_OFFSET)
    return frame.assign(label=frame["group"].str.len() % 2, name=frame["item"].replace("secret_item", "rest"))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"exclude": ["secret_item", "secret_absent"]},
        {"contains": ["flu", "secret_item"], "ends_with": ["rest", "secret_too"]},
        {"super_items": {"secret_any": ["secret_item"], "secret_then": "{flu} -> {secret_too}"}},
        {"names": "name"},
        {"label": "label"},
        {"max_lead": 5},
    ],
    ids=str,
)
def test_stored_model_has_no_row_and_no_unused_name(arguments):
    frame = build_patient_table()
    model = frame.seq.mine(**COLUMNS, min_count=3, **arguments)
    assert_round_trips(model, frame)
    for stored in pickle.dumps(model), model.to_pmml().encode():
        assert b"secret" not in stored
        assert np.int64(TIME_OFFSET + 1).tobytes() not in stored


def test_a_pickle_does_not_grow_with_the_table():
    small, large = (
        len(pickle.dumps(build_patient_table(n).seq.mine(**COLUMNS, min_count=3))) for n in (300, 3000)
    )
    assert abs(large - small) < 100


def test_a_selection_keeps_only_its_own_names():
    model = build_patient_table().seq.mine(**COLUMNS, min_count=1, contains=["flu", "secret_item"])
    assert "secret" not in model.to_pmml(sequences="{flu} -> {rest}", rules=[])


def test_excluded_member_of_a_super_item_is_kept():
    frame = build_patient_table()
    model = frame.seq.mine(
        **COLUMNS, min_count=3, exclude="secret_item", super_items={"any": ["rest", "secret_item"]}
    )
    assert assert_round_trips(model, frame).transform(frame, "{any}").sum().tolist() == [31]

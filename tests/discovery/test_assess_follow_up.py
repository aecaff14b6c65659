"""`assess` tests the groups that the model has counted, whatever else the table contains."""

import pickle

import pandas as pd
import pytest

import seqframe

COLUMNS = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID"}


@pytest.mark.filterwarnings("ignore::seqframe.DataWarning")
@pytest.mark.parametrize("follow_up", [{"outcome": "ink", "horizon": "120D"}, {"churn": "120D"}])
def test_assess_omits_groups_with_incomplete_follow_up(follow_up):
    table = seqframe.examples.shop()
    model = table.seq.mine(**COLUMNS, first="30D", top=5, **follow_up)
    assert model.n_groups < table["CUSTOMER_ID"].nunique()
    assessed = model.assess(table)
    assert assessed["count"].tolist() == model.sequences["count"].tolist()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).assess(table), assessed)

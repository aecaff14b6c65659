"""Reading sequences and rules as columns, against reading them one element at a time."""

import random
import re

import pandas as pd
import pytest

import seqframe
from seqframe._pmml import element_collector
from tests.support.tables import draw_case, mine_table

pytestmark = pytest.mark.filterwarnings("ignore::seqframe.DataWarning")


def reject_layout(elements):
    raise ValueError


def read_frames(document):
    """Return the frames of the model in `document` as texts, or the error that reading it raises."""
    try:
        model = seqframe.read_pmml(document)
    except ValueError as error:
        return str(error)
    frames = model.sequences, model.rules, model.timings(), model.timings(rules=model.rules)
    return list(map(pd.DataFrame.to_csv, frames))


@pytest.mark.parametrize("seed", range(30))
def test_columns_equal_single_elements_also_after_an_edit(seed, monkeypatch):
    monkeypatch.setattr("seqframe._pmml.stream_parser._CHUNK_BYTES", 2_000)
    frame, _ = draw_case(seed)
    original = mine_table(frame, top=25, min_length=1, max_skip=seed % 3).to_pmml()
    rng = random.Random(seed)
    values = list(re.compile(r'"[^"]*"').finditer(original, original.index("<Sequence ")))
    documents = [original]
    for match in rng.sample(values, 4):
        text = rng.choice(
            ["", "1", "-1", "2.5", "1e3", " 2", "0x1", "nan", "&amp;", "false", "sameTimeWindow"]
        )
        documents.append(f'{original[: match.start()]}"{text}"{original[match.end() :]}')
    results = list(map(read_frames, documents))
    monkeypatch.setattr(element_collector, "AttributeColumns", reject_layout)
    assert results == list(map(read_frames, documents))


def test_plain_model_is_read_as_columns(monkeypatch):
    model = seqframe.examples.paper().seq.mine("group", "time", "item", min_count=2)
    for name in "_add_sequence", "_add_rule":
        monkeypatch.setattr(element_collector.ElementCollector, name, None)
    pd.testing.assert_frame_equal(seqframe.read_pmml(model.to_pmml()).rules, model.rules)

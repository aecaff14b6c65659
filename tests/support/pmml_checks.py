"""Assertions and a sample document for the PMML tests."""

import pickle
import re

import pandas as pd
from lxml import etree

import seqframe
from seqframe._options import ARGUMENTS, Role, get_argument_names
from seqframe.model import get_model_state


def parse_document(text):
    """Return the root element of the PMML `text`, without its namespace."""
    return etree.fromstring(re.sub(r' xmlns="[^"]*"', "", text, count=1).encode())


def strip_timestamp(text):
    """Return the PMML `text` without the time at which it was written."""
    return re.sub(r"<Timestamp>.*</Timestamp>", "", text)


def assert_consistent_pmml(text):
    """Assert what the XSD does not check: unique ids, valid references, counts and number formats."""
    model = parse_document(text).find("SequenceModel")
    for tag, referrer, attribute in [
        ("Item", "ItemRef", "itemRef"),
        ("Itemset", "SetReference", "setId"),
        ("Sequence", "SequenceReference", "seqId"),
        ("SequenceRule", "nothing", "id"),
    ]:
        ids = [element.get("id") for element in model.iter(tag)]
        assert len(set(ids)) == len(ids)
        assert {element.get(attribute) for element in model.iter(referrer)} <= set(ids)
    for element in model.iter("Itemset", "Sequence", "SequenceRule", "Time", "Constraints"):
        assert all(re.fullmatch(r"\d+(\.\d*[1-9])?", value) for value in element.attrib.values()), (
            element.attrib
        )
        assert float(element.get("support", 0)) <= 1
    for element in model.iter("Sequence"):
        assert int(element.get("numberOfSets")) == len(element.findall("SetReference"))


def assert_round_trips(model, frame=None, version="4.4"):
    """Assert that PMML and pickle both preserve `model`. Return the model read from PMML."""
    text = model.to_pmml(version=version)
    assert_consistent_pmml(text)
    loaded = seqframe.read_pmml(text)
    for copy in loaded, pickle.loads(pickle.dumps(model)):
        assert strip_timestamp(copy.to_pmml(version=version)) == strip_timestamp(text)
        assert_models_equal(copy, model, frame)
    return loaded


def assert_models_equal(copy, model, frame):
    """Assert that `copy` has the arguments and results of `model`, also when applied to `frame`."""
    assert (copy.n_groups, copy.min_count) == (model.n_groups, model.min_count)
    actual = get_model_state(copy).context
    expected = get_model_state(model).context
    for name in {*ARGUMENTS} - {
        *get_argument_names(Role.ITEMS, Role.SUPER_ITEMS, Role.EXECUTION)
    }:  # redaction may change these
        assert getattr(actual.options, name) == getattr(expected.options, name)
    assert (actual.bounds, actual.codebook.time_encoding) == (
        expected.bounds,
        expected.codebook.time_encoding,
    )
    assert (actual.auto_options, actual.discovery) == (expected.auto_options, expected.discovery)
    for name in "sequences", "rules", "class_rules", "elements":
        pd.testing.assert_frame_equal(getattr(copy, name), getattr(model, name), check_exact=True)
    pd.testing.assert_frame_equal(copy.timings(), model.timings())
    pd.testing.assert_frame_equal(copy.timings(rules=copy.rules), model.timings(rules=model.rules))
    if frame is not None:
        pd.testing.assert_frame_equal(copy.match(frame), model.match(frame))
        pd.testing.assert_frame_equal(copy.predict(frame), model.predict(frame))


FOREIGN_PMML = """<?xml version="1.0" encoding="UTF-8"?>
<PMML xmlns="http://www.dmg.org/PMML-4_2" version="4.2">
  <Header/>
  <DataDictionary>
    <DataField name="group" optype="categorical" dataType="integer"/>
    <DataField name="time" optype="continuous" dataType="integer"/>
    <DataField name="item" optype="categorical" dataType="string"/>
    <DataField name="till" optype="categorical" dataType="string"/>
  </DataDictionary>
  <SequenceModel functionName="sequences" numberOfTransactionGroups="10">
    <MiningSchema>
      <MiningField name="group" usageType="group"/>
      <MiningField name="time" usageType="order"/>
      <MiningField name="item"/>
      <MiningField name="till"/>
    </MiningSchema>
    <Constraints minimumSupport="0.25"/>
    <Item id="i" value="A"/>
    <Item id="j" value="B"/>
    <Item id="k" value="C" mappedValue="crème"/>
    <Itemset id="a"><ItemRef itemRef="i"/></Itemset>
    <Itemset id="b"><ItemRef itemRef="j"/></Itemset>
    <Itemset id="c"><ItemRef itemRef="k"/></Itemset>
    <Sequence id="ba" occurrence="4" support="0.4">
      <SetReference setId="b"/>
      <Delimiter delimiter="acrossTimeWindows" gap="true"/>
      <Time min="1" mean="2.5"/>
      <SetReference setId="a"/>
    </Sequence>
    <Sequence id="c" occurrence="5"><SetReference setId="c"/></Sequence>
    <SequenceRule id="7" numberOfSets="3" occurrence="3" support="0.3" confidence="0.75">
      <AntecedentSequence><SequenceReference seqId="ba"/></AntecedentSequence>
      <Delimiter delimiter="acrossTimeWindows" gap="unknown"/>
      <ConsequentSequence><SequenceReference seqId="c"/></ConsequentSequence>
    </SequenceRule>
  </SequenceModel>
</PMML>
"""


def edit_foreign_pmml(*pairs):
    """Return FOREIGN_PMML after the replacements in `pairs`: old, new, old, new and so on."""
    text = FOREIGN_PMML
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text

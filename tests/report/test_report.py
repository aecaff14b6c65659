"""`report`: its sections, its figures, and what its page may not contain."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from lxml import html

import seqframe
from seqframe._encoding import encoder
from seqframe._report.report_result import get_report_frames

SHOP = {"group": "CUSTOMER_ID", "order": "TRANSDATE", "item": "ITEMID"}
MARKUP = ["<script>alert(1)</script>", '"><img src=x>', "{{ 7 * 7 }} -> &amp;", "</title></svg>"]


def generate_log(n_groups, seed=0, items="abcde"):
    """Return a table whose groups have 1 to 5 events, of one item each."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n_groups), rng.integers(1, 6, n_groups))
    return pd.DataFrame(
        {
            "user": [f"secret-{group}" for group in groups],
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(len(groups)), "min"),
            "action": rng.choice(list(items), len(groups)),
            "plan": np.array(list(items))[groups % 2],
        }
    )


def parse_page(report):
    return html.fromstring(report.to_html())


def get_text(report):
    page = parse_page(report)
    for style in page.findall(".//style"):
        style.drop_tree()
    return " ".join(page.text_content().split())


def test_sections_come_in_order():
    report = generate_log(300).seq.report("user", "time", "action", label="plan", query="{a} -> {b}")
    titles = parse_page(report).xpath("//h2/text() | //p[contains(@class, 'omitted')]/span[1]/text()")
    assert titles == [
        "How the table was read",
        "What is in it",
        "The commonest journeys",
        "Paths from the start",
        "What follows what",
        "What happens more than by chance",
        "What tells the classes apart",
        "The funnel",
    ]
    assert report._repr_html_().strip() in report.to_html()


@pytest.mark.filterwarnings("ignore:A tie decides")
def test_figures_equal_those_of_the_separate_calls(monkeypatch):
    shop = seqframe.examples.shop().assign(price=lambda frame: frame["ITEMID"].str.len())
    valued = {**SHOP, "value": "price"}
    encode_rows = encoder.encode_rows
    calls = []
    monkeypatch.setattr(encoder, "encode_rows", lambda *args: calls.append(args) or encode_rows(*args))
    frames = get_report_frames(shop.seq.report(**valued, label="STOREID", query="{tent} -> {gas}"))
    assert len(calls) == 1
    expected = {
        "paths": shop.seq.paths(**SHOP),
        "transitions": shop.seq.transitions(**SHOP),
        "sequences": shop.seq.discover(**valued, top=10).sequences,
        "class_rules": shop.seq.discover(**valued, label="STOREID", top=10).class_rules,
        "funnel": shop.seq.funnel("{tent} -> {gas}", **valued),
        "values": shop.seq.mine(**valued, rank_by="value", top=10, min_length=2, max_length=2).sequences,
    }
    for name, frame in expected.items():
        pd.testing.assert_frame_equal(frames[name], frame)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("query", ["{a} -> {b} -> {c}", "{a} -> {d}? -> {b} -> {c}"])
def test_next_events_of_dropouts_match_plain_python(seed, query):
    log = generate_log(200, seed, "abcd")
    histories = log.sort_values("time").groupby("user")["action"].sum()
    page = parse_page(log.seq.report("user", "time", "action", query=query))
    for regex, missed in (("^[^a]*a(?!.*b)(.?)", "b"), ("^[^a]*a[^b]*b(?!.*c)(.?)", "c")):
        expected = histories.str.extract(regex)[0].dropna().replace("", "nothing more").value_counts()
        (chart,) = page.xpath(f"//h3[.='Instead of {missed}']/..")
        labels = [label.text_content() for label in chart.find_class("label")]
        counts = [int(value[0].text) for value in chart.find_class("value")]
        assert dict(zip(labels, counts, strict=True)) == expected.to_dict()


@pytest.mark.parametrize("arguments", [{"label": "plan"}, {"outcome": "e"}, {"session": "100min"}])
def test_report_has_no_group_id(arguments):
    with pytest.warns(seqframe.DataWarning):
        report = pd.concat([generate_log(200), pd.DataFrame({"user": ["secret-x"]})]).seq.report(
            "user", "time", "action", query="{a} -> {b}", **arguments
        )
    assert "secret" not in report.to_html()
    assert b"secret" not in pickle.dumps(report)
    assert "1 with a missing order value" in get_text(report)


@pytest.mark.filterwarnings("ignore:A tie decides")
def test_weights_apply_to_shares_but_not_to_findings():
    shop = seqframe.examples.shop().assign(w=lambda frame: frame["CUSTOMER_ID"] % 3 / 2)
    report = shop.seq.report(**SHOP, weight="w", label="STOREID", query="{tent} -> {gas}")
    frames = get_report_frames(report)
    pd.testing.assert_frame_equal(frames["sequences"], shop.seq.discover(**SHOP, top=10).sequences)
    pd.testing.assert_frame_equal(frames["transitions"], shop.seq.transitions(**SHOP, weight="w"))
    pd.testing.assert_frame_equal(frames["funnel"], shop.seq.funnel("{tent} -> {gas}", **SHOP, weight="w"))
    assert "follow the weights" in get_text(report)


@pytest.mark.filterwarnings("ignore:A tie decides")
def test_taxonomy_applies_to_findings_and_queries_only():
    shop = seqframe.examples.shop().assign(initial=lambda frame: frame["ITEMID"].str[0])
    report = shop.seq.report(**SHOP, taxonomy="initial", query="{initial=p} -> {ink}")
    frames = get_report_frames(report)
    expected = shop.seq.discover(**SHOP, taxonomy="initial", top=10).sequences
    pd.testing.assert_frame_equal(frames["sequences"], expected)
    pd.testing.assert_frame_equal(frames["transitions"], shop.seq.transitions(**SHOP))
    reached, completed = frames["funnel"]["count"]
    assert f"in the {reached - completed} groups that went no further" in get_text(report)


def test_label_cannot_reveal_group_ids():
    log = generate_log(50)
    assert (
        "secret"
        not in log.assign(email=log["user"]).seq.report("user", "time", "action", label="email").to_html()
    )
    with pytest.raises(ValueError, match="is the group column"):
        log.seq.report(["user"], "time", "action", label="user", session="1h")


def test_query_steps_are_shown_in_words():
    query = '^ -> {a} | {"b"} -> !{c} -> {d}*2 -> {e}? -> !{a, b}'
    page = parse_page(generate_log(200).seq.report("user", "time", "action", query=query))
    assert [label.text_content() for label in page.xpath("//section[last()]//div[@class='label']")[:4]] == [
        "the start, then a or b",
        "no c, then d \N{MULTIPLICATION SIGN}2",
        "e (optional)",
        "no a + b",
    ]


def test_markup_stays_text():
    log = generate_log(300, items=MARKUP).set_axis(["<b>", "<i>", "<u>", "<s>"], axis=1)
    report = log.seq.report("<b>", "<i>", "<u>", label="<s>", title=MARKUP[0])
    assert not parse_page(report).xpath("//script | //img | //i | //u | //s")
    assert all(text in get_text(report) for text in MARKUP)


def test_sections_that_say_nothing_give_the_reason():
    rng = np.random.default_rng(0)
    baskets = pd.DataFrame({"g": rng.integers(100, size=4000), "t": rng.integers(4, size=4000)})
    text = get_text(baskets.assign(i=rng.integers(500, size=4000)).seq.report("g", "t", "i", query="{1}"))
    assert "journeys (left out): no two groups" in text
    assert "start (left out): groups start in too many ways" in text
    assert "what (left out): events vary too much" in text
    assert "chance (left out): no sequence" in text


@pytest.mark.parametrize(
    ("rows", "arguments", "expected"),
    [
        ("g,t,i\n1,1,a", {}, "1 event in 1 group"),
        ("g,t,i\n1,1,a\n2,1,a\n3,1,a\n3,2,b", {}, "67% of those end there"),
        ("g,t,i\n1,1,a\n2,1,a", {}, "every group has a single event"),
        ("g,t,i\n1,1,a\n1,2,a\n1,3,a", {"group": None}, "the table is a single group"),
        ("g,t,i\n1,1,a\n1,2,a\n2,1,a\n2,2,a", {"order": None}, "a \N{MULTIPLICATION SIGN}2"),
        ("g,t,i\n1,1,a\n1,2,b\n2,1,a\n2,2,b", {"query": "{b} -> {a}"}, "0% complete the funnel"),
        ("g,t,i\n1,1,a\n1,2,b\n2,1,a\n2,2,b", {"query": "{a, b}"}, "no group reaches its first step"),
        ("g,t,i\n1,1,a\n1,2,\n2,1,a\n2,2,", {}, "(no item)"),
        ("g,t,i\n1,1700-01-01,a\n1,2200-01-01,b", {}, "from 1 January 1700 to 1 January 2200"),
        ("g,t,i\n1,2024-03-01T10:00Z,a\n1,2024-03-01T10:30Z,b", {}, "Events per minute"),
    ],
)
@pytest.mark.filterwarnings("ignore::seqframe.DataWarning")
def test_degenerate_tables_have_a_report(rows, arguments, expected):
    frame = pd.read_csv(io.StringIO(rows))
    assert expected in get_text(frame.seq.report(**{"group": "g", "order": "t", "item": "i", **arguments}))


def test_events_are_counted_by_local_calendar_day():
    log = generate_log(3000)
    log["time"] = (log["time"] + pd.Timedelta("87D")).dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
    expected = log["time"].dt.normalize().value_counts().sort_index()
    titles = parse_page(log.seq.report("user", "time", "action")).xpath("//div[@class='columns']/div/@title")
    assert titles == [f"{day:%d %b %Y}: {count:,}" for day, count in expected.items()]


def test_size_does_not_grow_with_the_table():
    small, large = (
        len(generate_log(n).seq.report("user", "time", "action").to_html()) for n in (2000, 40_000)
    )
    assert large < 1.2 * small < 150_000


def test_invalid_arguments_are_rejected():
    log = generate_log(5)
    with pytest.raises(TypeError, match="outcome and churn need group or session"):
        log.seq.report(order="time", item="action", outcome="a")
    with pytest.raises(TypeError, match="title must be a string"):
        log.seq.report("user", "time", "action", title=1)
    with pytest.raises(ValueError, match="Cannot parse the query"):
        log.seq.report("user", "time", "action", query="a")

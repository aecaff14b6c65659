"""The cases of the sweep: Python statements, each with the neighbour that it should cost about as much as.

`sweep_tables.build_namespace` defines their names. `a`, `b` and `c` are the table's most frequent items,
`query` is those three in order, and `gap` is the median time between two events.
"""

from collections.abc import Iterator
from typing import NamedTuple


class Case(NamedTuple):
    statement: str
    neighbour: Case | None = None
    setup: str = ""  # runs before each measurement, and is not timed

    @property
    def name(self) -> str:
        return f"{self.statement} after {self.setup}" if self.setup else self.statement


_READING = (
    "names='name'",
    "freq='D'",
    "order=None",
    "order='epoch', epoch_unit='ms'",
    "tiebreak=True",
    "tiebreak='line'",
    "item=['item', 'channel']",
    "session=3 * gap",
    "group=None, session=3 * gap",
    "first=5 * gap",
    "collapse=True",
)
_CLASSES = (
    "label='plan'",
    "label='region'",
    "outcome=rare",
    "outcome=rare, first=3 * gap, horizon=10 * gap",
    "first=3 * gap, churn=3 * gap",
)
_TIME_BOUNDS = ("min_gap=gap", "max_gap=2 * gap", "window=5 * gap", "max_skip=1")
_DERIVED_ITEMS = ("super_items={'either': items[::2]}", "super_items={'both': query}")
_TAXONOMY = "taxonomy=['category', 'department']"
_PER_EVENT = "per='event', window=3 * gap"
_SELECTION = (
    *("min_length=3", "max_length=2", "max_width=1", "min_items=3", "max_items=2"),
    *("contains=rare", "contains_all=[a, b]", "starts_with=c", "ends_with=c", "exclude=a"),
)
_ROW_CONDITIONS = (
    "define={'dear': 'price > 10'}",
    "same='channel'",
    "same='line'",
    "by='channel'",
    "by='name'",
    "period='D'",
    "max_gap=[gap, None]",
    _PER_EVENT,
)
_MINING = (
    *("min_support=0.9, max_items=2", "top=100", "only='closed'", "only='maximal'", "prune_implied=True"),
    *("label='plan', prune_pure=True", "value='price'", "value='price', rank_by='value', top=100"),
    *("value='price', min_value=1000", "weight='multiple'", "weight='spend'", "threads=1"),
)
_DISCOVERY = (
    *("top=100", "alpha=0.001", "repeats=True", "kind='ordered'", "kind='affinity'", "value='price'"),
    *("session=3 * gap", "tiebreak=True", "min_length=3", "contains=rare", "ends_with=c"),
    f"outcome=rare, {_PER_EVENT}",
)
_RULE_BOUNDS = (
    "min_confidence=0.5, min_lift=1, min_pmml_lift=0.001",
    "min_antecedent_items=2, max_antecedent_items=3, min_consequent_items=1, max_consequent_items=1",
    "min_lead=gap, max_lead=5 * gap",
    "min_window=gap",
)
_MODEL_STATEMENTS = (
    *("model.rules", "model.elements", "model.summary()", "model.to_html()", "model.to_pmml()"),
    *("model.sequences_with(a)", "model.rules_with(consequent=a)", "pickle.loads(pickle.dumps(model))"),
    *("model.timings()", "model.timings(quantiles=0.5)", "model.timings(rules=model.rules.head(100))"),
    *("model.timings(data=table)", "model.match(table, model.sequences.head(20))", "model.compare(table)"),
    *("model.transform(table)", "model.transform(table, model.sequences.head(100), sparse=False)"),
    *("model.predict(table)", "model.predict(table, at=middle)", "model.predict(first_group)"),
    "model.transform(first_group, sparse=False)",
)
_MODEL_VARIANTS = ("max_gap=2 * gap", "outcome=rare", "session=3 * gap", _TAXONOMY, _PER_EVENT)
_COMMANDS = {
    "mine": "",
    "discover": "",
    "funnel": "query",
    "find": "query",
    "paths": "",
    "variants": "",
    "transitions": "",
    "recommend": "",
    "backtest": "",
}


def _vary_arguments(base: Case, *argument_lists: str) -> Iterator[Case]:
    """Yield `base`, which is a call, and that call with each of `argument_lists` added."""
    yield base
    start = base.statement.removesuffix(")")
    for arguments in argument_lists:
        yield Case(f"{start}{'' if start.endswith('(') else ', '}{arguments})", base, base.setup)


def _iter_table_cases() -> Iterator[Case]:
    describe = Case("describe()")
    mine = Case("mine()")
    discover = Case("discover()")
    funnel = Case("funnel(query)", describe)
    transitions = Case("transitions()", describe)
    recommend = Case("recommend()")
    shared = (*_CLASSES, *_TIME_BOUNDS, *_DERIVED_ITEMS)
    sums = ("value='price'", "weight='spend'")

    yield from _vary_arguments(describe, *_READING, *_CLASSES)
    yield from _vary_arguments(mine, *shared, *_SELECTION, *_MINING, _TAXONOMY, _PER_EVENT)
    yield from _vary_arguments(discover, *shared, *_DISCOVERY, _TAXONOMY, "label='spend'")
    yield Case("discover(label='plan', session=3 * gap)", discover)
    yield from _vary_arguments(
        Case("evaluate(model.sequences)", mine, "model = mine()"), *_TIME_BOUNDS, *sums, _TAXONOMY, _PER_EVENT
    )
    yield from _vary_arguments(funnel, *_READING, *shared, *_ROW_CONDITIONS, *sums)
    yield Case("funnel(f'{{{a}}}*3 -> {{{b}}}? -> {{{c}}} | {{{rare}}} -> !{{{b}}}', window=9 * gap)", funnel)
    yield from _vary_arguments(Case("find(query)", funnel), *_ROW_CONDITIONS, "session=3 * gap")
    yield from _vary_arguments(Case("paths(query)", describe), *_ROW_CONDITIONS, *sums, "direction='before'")
    yield from _vary_arguments(Case("paths()", describe), "depth=50", "top=1000", "period='D'", *_CLASSES)
    for base in (transitions, Case("variants()", describe), Case("variants(top=None)", describe)):
        yield from _vary_arguments(base, "label='region'", "weight='spend'", "session=3 * gap")
    yield from _vary_arguments(recommend, "new_only=True", "top=100", "exclude=a", "session=3 * gap")
    yield from _vary_arguments(Case("backtest()", recommend), "new_only=True")
    for arguments in ("", "query=query", "label='plan'", "outcome=rare", "value='price'", "group=None"):
        yield Case(f"report({arguments}).to_html()", discover)
    yield from _vary_arguments(
        Case("by_group()", describe), "'plan'", "order='time', item='item', outcome=rare"
    )
    yield Case("SequenceFeatures().fit_transform(X, y)", discover, "X, y = by_group('plan')")


def _iter_model_cases() -> Iterator[Case]:
    mine = Case("mine()")
    setup = "model = mine()"
    yield from (Case(statement, mine, setup) for statement in _MODEL_STATEMENTS)
    yield Case("model.assess(table)", Case("model.compare(table)", mine, setup), setup)
    yield Case("seqframe.read_pmml(text)", Case("model.to_pmml()", mine, setup), "text = mine().to_pmml()")
    for arguments in _RULE_BOUNDS:
        yield Case("model.rules", mine, f"model = mine({arguments})")
    for arguments in ("label='plan'", "outcome=rare", "label='plan', session=3 * gap"):
        yield Case("model.class_rules", mine, f"model = mine({arguments})")
    for arguments in (*_MODEL_VARIANTS, "value='price'", "weight='spend'"):
        for statement in ("model.to_pmml()", "model.predict(table)", "model.compare(table)"):
            yield Case(statement, Case(statement, mine, setup), f"model = mine({arguments})")


def _iter_plot_cases() -> Iterator[Case]:
    bars = Case("draw(model.plot.sequences())", None, "model = mine()")
    yield bars
    for call in ("rules()", "flow(a)", "timeline(model.sequences.tail(1))"):
        yield Case(f"draw(model.plot.{call})", bars, bars.setup)
    yield Case("draw(model.plot.classes())", bars, "model = mine(label='plan')")
    yield Case("draw(model.plot.findings())", bars, "model = discover()")
    for name, arguments in (("funnel", "query"), ("paths", ""), ("variants", ""), ("transitions", "")):
        yield Case(f"draw(seqframe.plot.{name}(frame))", bars, f"frame = {name}({arguments})")


def _iter_command_cases() -> Iterator[Case]:
    setup = "path = write_table('parquet')"
    for name, query in _COMMANDS.items():
        command = f"run_command('{name}', path, {query and 'query, '}*flags)"
        in_python = Case(f"{name}({query and 'query, '}data=path)", Case(f"{name}({query})"), setup)
        suffixes = {"mine": "pmml parquet csv xlsx html", "transitions": "xlsx html", "paths": "html"}
        yield in_python
        yield from _vary_arguments(
            Case(command, in_python, setup), *(f"output='{s}'" for s in suffixes.get(name, "").split())
        )
    yield Case("mine(data=path)", Case("mine()"), "path = write_table('csv')")
    yield Case("run_command('report', path, *flags, output='xlsx')", Case("report().to_html()"), setup)
    setup += "; mine().to_pmml(model_path)"
    show = Case("run_command('show', model_path)", None, setup)
    yield show
    for name in ("predict", "assess", "compare"):
        yield Case(f"run_command('{name}', model_path, path)", show, setup)


CASES = (*_iter_table_cases(), *_iter_model_cases(), *_iter_plot_cases(), *_iter_command_cases())
"""Every case. A case comes after its neighbour."""

"""The calls that take an event table. Each is also a method of `df.seq`.

A call validates its arguments, then runs the local or the Dask implementation. `declare_arguments` rejects
the arguments that its signature does not declare, and completes its docstring.
"""

from collections.abc import Collection, Hashable
from typing import Any, Literal, Unpack

import pandas as pd

from seqframe._dispatch import select_operation
from seqframe._options import (
    NO_WEIGHT_ADVICE,
    Columns,
    Options,
    Role,
    get_argument_names,
    parse_options,
    validate_boolean,
    validate_choice,
    validate_fraction,
    validate_integer,
    validate_positive_integer,
)
from seqframe._options.declarations import (
    DescribeArguments,
    DiscoverArguments,
    EvaluateArguments,
    FindArguments,
    FunnelArguments,
    HistoryArguments,
    MineArguments,
    PathsArguments,
    RecommendArguments,
    ReportArguments,
)
from seqframe._options.signatures import Advice, declare_arguments
from seqframe._report import Report
from seqframe._results import FindingKind
from seqframe.model import SequenceModel

__all__ = [
    "backtest",
    "describe",
    "discover",
    "evaluate",
    "find",
    "funnel",
    "mine",
    "paths",
    "recommend",
    "report",
    "transitions",
    "variants",
]

_DISCOVER_ADVICE: Advice = frozendict(
    {
        Role.THRESHOLD: "It selects sequences by significance. Set top or alpha instead.",
        Role.PRUNING: "It already omits redundant subsequences and implied items.",
        Role.RULES: "Omit it, and filter the rows of model.rules.",
        "weight": NO_WEIGHT_ADVICE,
        "max_sequences": "It does not list the frequent sequences. Set top instead.",
    }
)
_HISTORY_ADVICE: Advice = frozendict(
    {
        Role.TIME: "It reads all neighbouring events of a group. To split groups at long gaps, set session.",
        Role.ITEMS: "It reads whole events. Filter the rows of the table or of the result instead.",
    }
)
_QUERY_ADVICE: Advice = frozendict(
    {
        Role.TAXONOMY: "To use a category as a step, write a condition on its column, as in "
        "define={'tents': \"category == 'tents'\"}, or list its items in super_items."
    }
)
_REPORT_ADVICE: Advice = frozendict(
    {
        Role.TIME: "It reads whole histories. Set session, or pass the bound to discover or funnel.",
        Role.ITEMS: "It reads whole events. Filter the rows of the table instead.",
    }
)
_MAX_PATH_DEPTH = 1_000
_EVALUATE_ADVICE: Advice = frozendict.fromkeys(
    (Role.THRESHOLD, Role.SIZE, Role.ITEMS, Role.PRUNING),
    "It keeps exactly the given sequences. Omit it, and filter them before or after the call.",
)


@declare_arguments()
def mine(
    data: Any,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    label: Hashable = None,
    freq: str | None = None,
    date_format: str | None = None,
    **options: Unpack[MineArguments],
) -> SequenceModel:
    """Find the frequent sequences of an event table, and their rules.

    Without `min_support`, `min_count` or `top`, a threshold is chosen automatically. `group` is required,
    unless `session` or `per="event"` is set.

    Parameters
    ----------
    **options
        The keys of `MineArguments`. At run time, this section lists every parameter.

    Returns
    -------
    SequenceModel
        The frequent sequences and their rules.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.shop()
    >>> model = df.seq.mine("CUSTOMER_ID", "TRANSDATE", "ITEMID", min_length=2, top=2)
    >>> model.sequences[["sequence", "count"]].to_numpy().tolist()
    [['{bread} -> {jam}', 64], ['{milk} -> {jam}', 64]]
    """
    parsed = parse_options(group, order, item, names, label, freq, date_format, **options)
    parsed.validate_per_event_model()
    return SequenceModel(select_operation("mine", data)(data, parsed))


@declare_arguments(_DISCOVER_ADVICE)
def discover(
    data: Any,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    label: Hashable = None,
    freq: str | None = None,
    date_format: str | None = None,
    *,
    top: int = 20,
    alpha: float = 0.05,
    repeats: bool | None = None,
    kind: FindingKind | Collection[FindingKind] | None = None,
    **options: Unpack[DiscoverArguments],
) -> SequenceModel:
    """Find the statistically significant sequences of an event table.

    A sequence is significant if more groups contain it than the null model predicts or, with `label` or
    `outcome`, if its support differs between the classes.

    With `per="event"`, `outcome` and `window`, it finds the precursors of the outcome in a stream: the
    sequences that the `window` before significantly many incidents contains. `group` is then optional.

    Parameters
    ----------
    top : int >= 1, default 20
        Maximum number of sequences.
    alpha : float in (0, 1), default 0.05
        Upper bound on the probability that any returned sequence is a false positive.
    repeats : bool, optional
        Allow an item to occur more than once in a sequence. By default True with classes, False without.
    kind : 'ordered', 'basket', 'repeat', 'affinity' or a list of them, optional
        Without classes, the kinds of finding to return. By default all but 'affinity', whose items go
        together in either order.
    **options
        The keys of `DiscoverArguments`. At run time, this section lists every parameter.

    Returns
    -------
    SequenceModel
        The significant sequences, with their adjusted p-values. Without classes, ordered ones come first.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.shop()
    >>> model = df.seq.discover("CUSTOMER_ID", "TRANSDATE", "ITEMID", top=1)
    >>> model.sequences["sequence"].tolist()
    ['{bread, milk} -> {jam}']
    """
    parsed = parse_options(group, order, item, names, label, freq, date_format, **options)
    state = select_operation("discover", data)(
        data,
        parsed,
        top=validate_positive_integer("top", top),
        alpha=validate_fraction("alpha", alpha, allow_zero=False, allow_one=False),
        repeats=None if repeats is None else validate_boolean("repeats", repeats),
        kind=kind,
    )
    return SequenceModel(state)


@declare_arguments(_EVALUATE_ADVICE)
def evaluate(
    data: Any,
    sequences: Any,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    label: Hashable = None,
    freq: str | None = None,
    date_format: str | None = None,
    **options: Unpack[EvaluateArguments],
) -> SequenceModel:
    """Count given sequences in an event table. Dask DataFrames are not supported.

    Parameters
    ----------
    sequences : str, list of str or DataFrame
        Sequence texts such as "{a} -> {b}", or rows of a model's `sequences`.
    **options
        The keys of `EvaluateArguments`. At run time, this section lists every parameter.

    Returns
    -------
    SequenceModel
        A model of exactly these sequences, including those with a count of 0.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.paper()
    >>> df.seq.evaluate(["{A} -> {B}", "{C}"], "group", "time", "item").sequences["count"].tolist()
    [4, 1]
    """
    parsed = parse_options(group, order, item, names, label, freq, date_format, **options)
    parsed.validate_per_event_model()
    return SequenceModel(select_operation("evaluate", data)(data, sequences, parsed))


@declare_arguments()
def describe(
    data: Any,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    label: Hashable = None,
    freq: str | None = None,
    date_format: str | None = None,
    **options: Unpack[DescribeArguments],
) -> pd.Series:
    """Summarize an event table, to help choose thresholds and gaps. Dask DataFrames are not supported.

    Parameters
    ----------
    **options
        The keys of `DescribeArguments`. At run time, this section lists every parameter.

    Returns
    -------
    Series
        The numbers of groups, events and items, typical event sizes and gaps, and the most frequent items.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.paper()
    >>> int(df.seq.describe("group", "time", "item")["groups"])
    4
    """
    return select_operation("describe", data)(
        data, Options(group, order, item, names, label, freq, date_format, **options)
    )


@declare_arguments(_QUERY_ADVICE)
def funnel(
    data: Any,
    query: str,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    label: Hashable = None,
    freq: str | None = None,
    date_format: str | None = None,
    **options: Unpack[FunnelArguments],
) -> pd.DataFrame:
    """Count the groups that reach each step of a query.

    Parameters
    ----------
    query : str
        The steps to match, such as "{view}*3 -> {coupon}? -> !{remove} -> {card} | {cash}".
    value : column name, optional
        A column of numbers, such as revenue, to sum over the rows that meet each step.
    **options
        The keys of `FunnelArguments`. At run time, this section lists every parameter.

    Returns
    -------
    DataFrame
        One row per segment and step, with `count`, `share`, `conversion` and its 95% interval, `median_gap`,
        `median_span`, and the groups that are `pending` because the log ends before their deadline.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.shop()
    >>> df.seq.funnel("{printer} -> {ink}", "CUSTOMER_ID", "TRANSDATE", "ITEMID")["count"].tolist()
    [55, 47]
    >>> camping = {"gear": "ITEMID in ['tent', 'stove']"}
    >>> steps = df.seq.funnel("{gear}*2", "CUSTOMER_ID", "TRANSDATE", define=camping, by="STOREID", freq="D")
    >>> steps.columns[:3].tolist()
    ['STOREID', 'step', 'count']
    """
    parsed = parse_options(group, order, item, names, label, freq, date_format, **options)
    if parsed.per == "event":
        parsed.reject_arguments(
            ["weight"], "per='event' counts events, not groups, so it", "Omit one of the two."
        )
    parsed.validate_per_event_bounds()
    return select_operation("funnel", data)(data, query, parsed)


@declare_arguments({**_QUERY_ADVICE, "label": "Omit it, and join the classes to the result by group."})
def find(
    data: Any,
    query: str,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    **options: Unpack[FindArguments],
) -> pd.DataFrame:
    """List the groups that match a query, with the rows at which they match.

    Parameters
    ----------
    query : str
        The steps to match, such as "{cart} -> !{remove} -> {card} | {cash}".
    **options
        The keys of `FindArguments`. At run time, this section lists every parameter.

    Returns
    -------
    DataFrame
        One row per matched item, with its group, `time`, source `row` and segment, and `pending` if the query
        ends in a negation. Lazy if `data` is a Dask DataFrame.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.paper()
    >>> df.seq.find("{C} -> {B}", "group", "time", "item")[["group", "time", "item"]].to_numpy().tolist()
    [[2, 20, 'C'], [2, 30, 'B']]
    """
    return select_operation("find", data)(data, query, parse_options(group, order, item, names, **options))


@declare_arguments({Role.ITEMS: _HISTORY_ADVICE[Role.ITEMS]})
def paths(
    data: Any,
    query: str | None = None,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    label: Hashable = None,
    freq: str | None = None,
    date_format: str | None = None,
    *,
    direction: Literal["after", "before"] = "after",
    depth: int = 4,
    top: int = 5,
    **options: Unpack[PathsArguments],
) -> pd.DataFrame:
    """Count the events that directly follow or precede each group's occurrence of a query, as a tree.

    A step is a whole event. The children of a node add up to it: they are its `top` most frequent steps,
    "(other)" for the remaining steps, and "$" or "^" for the groups that end or start there.

    Parameters
    ----------
    query : str, optional
        The origin of the paths, such as "{cart} -> !{paid}". The default is each group's start, or its end.
    direction : {"after", "before"}, default "after"
        Whether the paths follow the last event of the occurrence, or precede its first.
    depth : int, default 4
        Maximum number of steps in a path, from 1 to 1,000.
    top : int >= 1, default 5
        Number of steps that each node keeps as separate children.
    **options
        The keys of `PathsArguments`. At run time, this section lists every parameter.

    Returns
    -------
    DataFrame
        One row per node, and per segment if there are segments, with `path`, `depth`, `item`, `count`,
        `share` of its parent, `median_gap` from its parent and any `value`. A node precedes its descendants.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.paper()
    >>> df.seq.paths("{C}", "group", "time", "item", depth=1)[["path", "count"]].to_numpy().tolist()
    [['{A, B, C}', 1]]
    """
    parsed = parse_options(group, order, item, names, label, freq, date_format, **options)
    if query is None:
        query_names = [*get_argument_names(Role.TIME, Role.SUPER_ITEMS), "same"]
        parsed.reject_arguments(
            query_names, "paths() without a query", "It applies to the query's occurrences."
        )
    if parsed.per == "event":
        parsed.reject_arguments(
            ["weight"], "per='event' counts events, not groups, so it", "Omit one of the two."
        )
    if parsed.same is not None:
        parsed.reject_arguments(
            ["collapse"], "paths() with same", "Its steps are the whole events of a group."
        )
    parsed.validate_per_event_bounds()
    return select_operation("paths", data)(
        data,
        query,
        parsed,
        direction=validate_choice("direction", direction, ("after", "before")),
        depth=validate_integer("depth", depth, 1, _MAX_PATH_DEPTH),
        top=validate_positive_integer("top", top),
    )


@declare_arguments(_HISTORY_ADVICE)
def variants(
    data: Any,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    label: Hashable = None,
    freq: str | None = None,
    date_format: str | None = None,
    *,
    top: int | None = 20,
    **options: Unpack[HistoryArguments],
) -> pd.DataFrame:
    """List the most frequent whole histories: all the events of a group, in order.

    Parameters
    ----------
    top : int >= 1 or None, default 20
        Maximum number of histories, for each class if there are classes. None lists them all.
    **options
        The keys of `HistoryArguments`. At run time, this section lists every parameter.

    Returns
    -------
    DataFrame
        One row per history, with its `sequence`, `count`, `share` of the groups, `cumulative_share` and
        `median_span` from its first event to its last.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.paper()
    >>> df.seq.variants("group", "time", "item", top=1)["share"].tolist()
    [0.25]
    """
    parsed = parse_options(group, order, item, names, label, freq, date_format, **options)
    top = None if top is None else validate_positive_integer("top", top)
    return select_operation("variants", data)(data, parsed, top)


@declare_arguments(_HISTORY_ADVICE)
def transitions(
    data: Any,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    label: Hashable = None,
    freq: str | None = None,
    date_format: str | None = None,
    **options: Unpack[HistoryArguments],
) -> pd.DataFrame:
    """Count every pair of neighbouring events. "^" is a group's start and "$" its end.

    Parameters
    ----------
    **options
        The keys of `HistoryArguments`. At run time, this section lists every parameter.

    Returns
    -------
    DataFrame
        One row per pair, and per class if there are classes, with `source`, `target`, `count`, `rate` and
        `median_gap`, the most frequent first. The rates from one source add up to 1.

    Examples
    --------
    >>> import seqframe
    >>> pairs = seqframe.examples.paper().seq.transitions("group", "time", "item")
    >>> int(pairs.loc[pairs["source"] == "^", "count"].sum())
    4
    """
    parsed = parse_options(group, order, item, names, label, freq, date_format, **options)
    return select_operation("transitions", data)(data, parsed)


@declare_arguments()
def recommend(
    data: Any,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    *,
    top: int = 10,
    new_only: bool = False,
    **options: Unpack[RecommendArguments],
) -> pd.DataFrame:
    """Rank items for each group's next event. Dask DataFrames are not supported.

    Parameters
    ----------
    top : int >= 1, default 10
        Number of items to recommend to each group.
    new_only : bool, default False
        Omit the items that a group already contains.
    **options
        The keys of `RecommendArguments`. At run time, this section lists every parameter.

    Returns
    -------
    DataFrame
        Up to `top` rows per group, with `rank`, `item`, `score` and the explanation `because`.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.shop()
    >>> df.seq.recommend("CUSTOMER_ID", "TRANSDATE", "ITEMID", top=2).columns.tolist()
    ['CUSTOMER_ID', 'rank', 'item', 'score', 'because']
    """
    return select_operation("recommend", data)(
        data,
        Options(group, order, item, names, **options),
        validate_positive_integer("top", top),
        validate_boolean("new_only", new_only),
    )


@declare_arguments()
def backtest(
    data: Any,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    *,
    top: int = 10,
    new_only: bool = False,
    **options: Unpack[RecommendArguments],
) -> pd.DataFrame:
    """Score `recommend` and three baselines on each group's held-out last event.

    Dask DataFrames are not supported.

    Parameters
    ----------
    top : int >= 1, default 10
        Number of items to recommend to each group.
    new_only : bool, default False
        Omit the items that a group already contains.
    **options
        The keys of `RecommendArguments`. At run time, this section lists every parameter.

    Returns
    -------
    DataFrame
        One row per method, with `hit_rate`, `recall` and the number of tested `groups`.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.shop()
    >>> df.seq.backtest("CUSTOMER_ID", "TRANSDATE", "ITEMID", top=3).index.tolist()
    ['recommend', 'popular', 'repeat', 'markov']
    """
    return select_operation("backtest", data)(
        data,
        Options(group, order, item, names, **options),
        validate_positive_integer("top", top),
        validate_boolean("new_only", new_only),
    )


@declare_arguments(_REPORT_ADVICE)
def report(
    data: Any,
    group: Columns = None,
    order: Columns = None,
    item: Columns = None,
    names: Hashable = None,
    label: Hashable = None,
    freq: str | None = None,
    date_format: str | None = None,
    *,
    query: str | None = None,
    title: str | None = None,
    **options: Unpack[ReportArguments],
) -> Report:
    """Summarize an event table on one page: its sizes, journeys, paths, transitions and findings.

    With `label` or `outcome`, the page also shows what distinguishes the classes, and with `value` the most
    valuable sequences. Without `group` and `session`, the table is a single group.
    Dask DataFrames are not supported.

    Parameters
    ----------
    query : str, optional
        The steps of a funnel, such as "{cart} -> {paid}". The page shows what its dropouts did next.
    title : str, optional
        The heading of the page. By default, it names the item and group columns.
    **options
        The keys of `ReportArguments`. At run time, this section lists every parameter.

    Returns
    -------
    Report
        A notebook displays it, and `to_html` writes it as one file.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.shop()
    >>> report = df.seq.report("CUSTOMER_ID", "TRANSDATE", "ITEMID", query="{printer} -> {ink}")
    >>> str(report).splitlines()[-1]
    '- The funnel: Of the 55 groups at printer, 85% complete the funnel.'
    """
    parsed = Options(group, order, item, names, label, freq, date_format, **options)
    if parsed.has_classes and parsed.group is None and parsed.session is None:
        raise TypeError(
            "report() compares classes of groups, so label, outcome and churn need group or session."
        )
    if not isinstance(title, str | None):
        raise TypeError(f"title must be a string, got {title!r}.")
    return select_operation("report", data)(data, query, parsed, title)

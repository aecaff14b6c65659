"""Every argument that the public calls share, declared once, in groups that the calls combine.

A field's annotation gives type checkers its type, and its `ArgumentSpec` gives everything else: the field
of `Options`, the validation, the docstring entry, the CLI flag and the PMML attribute. To add an argument,
add a field to a group; every call that inherits the group then accepts it.
"""

from collections.abc import Hashable, Mapping
from typing import Annotated, Any, Literal, TypedDict, get_type_hints

from seqframe._options.argument_specs import (
    ArgumentSpec,
    ArrowDurations,
    Columns,
    Duration,
    ItemList,
    Role,
    ValueKind,
)


class ColumnArguments(TypedDict, total=False):
    """The input columns. The calls list these explicitly, because they may be positional."""

    group: Annotated[
        Columns,
        ArgumentSpec(
            Role.COLUMNS, ValueKind.COLUMNS, "The column(s) that identify a group, such as a customer."
        ),
    ]
    order: Annotated[
        Columns,
        ArgumentSpec(
            Role.COLUMNS,
            ValueKind.COLUMNS,
            "The column(s) that order the events. If omitted, each row is an event.",
        ),
    ]
    item: Annotated[
        Columns,
        ArgumentSpec(
            Role.COLUMNS,
            ValueKind.COLUMNS,
            "The column(s) of items. Inferred from the other columns if omitted.",
        ),
    ]
    names: Annotated[
        Hashable, ArgumentSpec(Role.COLUMNS, ValueKind.COLUMN, "A column of display names for the items.")
    ]
    label: Annotated[
        Hashable, ArgumentSpec(Role.COLUMNS, ValueKind.COLUMN, "A column with one class per group.")
    ]


class TimeParsingArguments(TypedDict, total=False):
    """How the values of the order column are parsed."""

    freq: Annotated[
        str | None,
        ArgumentSpec(
            Role.COLUMNS, ValueKind.TEXT, "Floor times to this frequency: 'D' makes a day's rows one event."
        ),
    ]
    date_format: Annotated[
        str | None,
        ArgumentSpec(Role.COLUMNS, ValueKind.TEXT, "The strptime format of text dates, such as '%d/%m/%Y'."),
    ]


class OrderArguments(TypedDict, total=False):
    """The keyword-only arguments that say how the order column is read."""

    epoch_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None,
        ArgumentSpec(
            Role.COLUMNS,
            ValueKind.CHOICE,
            "Read the numbers of the order column as times since 1970, in this unit.",
            choices=("s", "ms", "us", "ns"),
        ),
    ]
    tiebreak: Annotated[
        Hashable,
        ArgumentSpec(
            Role.COLUMNS,
            ValueKind.COLUMN_OR_FLAG,
            "Make rows with equal times separate events, ordered by this column, or by row if True.",
        ),
    ]


class SessionArguments(TypedDict, total=False):
    """Preprocessing that splits groups."""

    session: Annotated[
        Duration | None,
        ArgumentSpec(
            Role.PREPROCESSING, ValueKind.DURATION, "Start a new group after a gap longer than this."
        ),
    ]


class EventFilterArguments(TypedDict, total=False):
    """Preprocessing that removes events from a group."""

    outcome: Annotated[
        ItemList,
        ArgumentSpec(
            Role.PREPROCESSING,
            ValueKind.ITEMS,
            "Label groups by whether they contain any of these items, and truncate them before it.",
        ),
    ]
    first: Annotated[
        Duration | None,
        ArgumentSpec(
            Role.PREPROCESSING,
            ValueKind.DURATION,
            "Keep only the events within this time of a group's first event.",
        ),
    ]
    collapse: Annotated[
        bool,
        ArgumentSpec(
            Role.PREPROCESSING,
            ValueKind.FLAG,
            "Drop an event that has the same items as the previous one.",
            default=False,
        ),
    ]


class FollowUpArguments(TypedDict, total=False):
    """The period that decides the class of a group. Groups for which the log ends earlier are not fitted."""

    horizon: Annotated[
        Duration | None,
        ArgumentSpec(
            Role.PREPROCESSING,
            ValueKind.DURATION,
            "Count the outcome only within this time after first ends, or else after the first event.",
        ),
    ]
    churn: Annotated[
        Duration | None,
        ArgumentSpec(
            Role.PREPROCESSING,
            ValueKind.DURATION,
            "Label groups by whether they have no event within this time after first ends.",
        ),
    ]


class ThresholdArguments(TypedDict, total=False):
    """How frequent a sequence must be."""

    min_support: Annotated[
        float | Mapping[Any, float] | None,
        ArgumentSpec(
            Role.THRESHOLD,
            ValueKind.SUPPORT,
            "Minimum fraction of groups that contain a sequence.",
            pmml_attribute="minimumSupport",
            accepts_class_mapping=True,
        ),
    ]
    min_count: Annotated[
        int | Mapping[Any, int] | None,
        ArgumentSpec(
            Role.THRESHOLD,
            ValueKind.POSITIVE_INTEGER,
            "Minimum number of groups that contain a sequence.",
            accepts_class_mapping=True,
        ),
    ]
    top: Annotated[
        int | None,
        ArgumentSpec(
            Role.THRESHOLD, ValueKind.POSITIVE_INTEGER, "Keep only this many of the most frequent sequences."
        ),
    ]


class SizeArguments(TypedDict, total=False):
    """Bounds on the number of events and items in a sequence."""

    min_length: Annotated[
        int | None,
        ArgumentSpec(
            Role.SIZE,
            ValueKind.POSITIVE_INTEGER,
            "Minimum number of events in a sequence.",
            upper_bound_name="max_length",
        ),
    ]
    max_length: Annotated[
        int | None,
        ArgumentSpec(Role.SIZE, ValueKind.POSITIVE_INTEGER, "Maximum number of events in a sequence."),
    ]
    max_width: Annotated[
        int | None,
        ArgumentSpec(
            Role.SIZE, ValueKind.POSITIVE_INTEGER, "Maximum number of items in one event of a sequence."
        ),
    ]
    min_items: Annotated[
        int | None,
        ArgumentSpec(
            Role.SIZE,
            ValueKind.POSITIVE_INTEGER,
            "Minimum number of items in a sequence.",
            pmml_attribute="minimumNumberOfItems",
            upper_bound_name="max_items",
        ),
    ]
    max_items: Annotated[
        int | None,
        ArgumentSpec(
            Role.SIZE,
            ValueKind.POSITIVE_INTEGER,
            "Maximum number of items in a sequence.",
            pmml_attribute="maximumNumberOfItems",
        ),
    ]


class GapArguments(TypedDict, total=False):
    """Bounds on the time between consecutive events of an occurrence."""

    min_gap: Annotated[
        Duration | None,
        ArgumentSpec(
            Role.TIME,
            ValueKind.DURATION,
            "Minimum time between consecutive events of a sequence.",
            pmml_attribute="minimumItemsetSeparationTime",
            accepts_arrow_list=True,
            upper_bound_name="max_gap",
        ),
    ]
    max_gap: Annotated[
        Duration | None,
        ArgumentSpec(
            Role.TIME,
            ValueKind.DURATION,
            "Maximum time between consecutive events of a sequence.",
            pmml_attribute="maximumItemsetSeparationTime",
            accepts_arrow_list=True,
        ),
    ]


class SpanArguments(TypedDict, total=False):
    """The other bounds on the distance between the events of an occurrence."""

    window: Annotated[
        Duration | None,
        ArgumentSpec(
            Role.TIME,
            ValueKind.DURATION,
            "Maximum time from the first event of a sequence to its last.",
            pmml_attribute="maximumTotalSequenceTime",
        ),
    ]
    max_skip: Annotated[
        int | None,
        ArgumentSpec(
            Role.TIME,
            ValueKind.NON_NEGATIVE_INTEGER,
            "Maximum number of events skipped between those of a sequence; 0 means adjacent.",
        ),
    ]


class TimeBoundArguments(GapArguments, SpanArguments):
    """All bounds on the distance between the events of an occurrence."""


class CountingArguments(TypedDict, total=False):
    """The unit in which occurrences are counted."""

    per: Annotated[
        Literal["group", "event"],
        ArgumentSpec(
            Role.TIME,
            ValueKind.CHOICE,
            "Count groups, or the events at which an occurrence starts.",
            default="group",
            choices=("group", "event"),
        ),
    ]


class RequiredItemArguments(TypedDict, total=False):
    """Items that a sequence must contain."""

    contains: Annotated[
        ItemList, ArgumentSpec(Role.ITEMS, ValueKind.ITEMS, "A sequence must contain any of these items.")
    ]
    contains_all: Annotated[
        ItemList, ArgumentSpec(Role.ITEMS, ValueKind.ITEMS, "A sequence must contain all of these items.")
    ]
    starts_with: Annotated[
        ItemList,
        ArgumentSpec(Role.ITEMS, ValueKind.ITEMS, "The first event must contain any of these items."),
    ]
    ends_with: Annotated[
        ItemList, ArgumentSpec(Role.ITEMS, ValueKind.ITEMS, "The last event must contain any of these items.")
    ]


class ExcludedItemArguments(TypedDict, total=False):
    """Items that the result must not contain."""

    exclude: Annotated[
        ItemList, ArgumentSpec(Role.ITEMS, ValueKind.ITEMS, "Omit these items from the result.")
    ]


class SuperItemArguments(TypedDict, total=False):
    """Derived items that are added to the events."""

    super_items: Annotated[
        Mapping[Any, Any] | None,
        ArgumentSpec(
            Role.SUPER_ITEMS,
            ValueKind.SUPER_ITEMS,
            "Derived items, each matching any of a list of items, or the end of a sequence.",
        ),
    ]


class TaxonomyArguments(TypedDict, total=False):
    """The columns that put the items into a hierarchy."""

    taxonomy: Annotated[
        Columns,
        ArgumentSpec(
            Role.TAXONOMY,
            ValueKind.COLUMNS,
            "The column(s) with the ancestors of item, nearest first, such as category and department.",
        ),
    ]


class PruningArguments(TypedDict, total=False):
    """Filters that remove redundant sequences."""

    only: Annotated[
        Literal["closed", "maximal"] | None,
        ArgumentSpec(
            Role.PRUNING,
            ValueKind.CHOICE,
            "Keep only closed, or only maximal, sequences.",
            choices=("closed", "maximal"),
        ),
    ]
    prune_implied: Annotated[
        bool,
        ArgumentSpec(
            Role.PRUNING,
            ValueKind.FLAG,
            "Drop sequences in which an itemset contains an item and one that it implies.",
            default=False,
        ),
    ]
    prune_pure: Annotated[
        bool,
        ArgumentSpec(
            Role.PRUNING,
            ValueKind.FLAG,
            "Drop sequences with a subsequence that occurs in only one class.",
            default=False,
        ),
    ]


class RuleArguments(TypedDict, total=False):
    """Constraints on the rules that are derived from the sequences."""

    min_confidence: Annotated[
        float | None,
        ArgumentSpec(
            Role.RULES,
            ValueKind.FRACTION,
            "Minimum confidence of a rule.",
            pmml_attribute="minimumConfidence",
        ),
    ]
    min_lift: Annotated[float | None, ArgumentSpec(Role.RULES, ValueKind.NUMBER, "Minimum lift of a rule.")]
    min_pmml_lift: Annotated[
        float | None,
        ArgumentSpec(
            Role.RULES, ValueKind.NUMBER, "Minimum PMML lift of a rule.", pmml_attribute="minimumLift"
        ),
    ]
    min_antecedent_items: Annotated[
        int | None,
        ArgumentSpec(
            Role.RULES,
            ValueKind.POSITIVE_INTEGER,
            "Minimum number of items in an antecedent.",
            pmml_attribute="minimumNumberOfAntecedentItems",
            upper_bound_name="max_antecedent_items",
        ),
    ]
    max_antecedent_items: Annotated[
        int | None,
        ArgumentSpec(
            Role.RULES,
            ValueKind.POSITIVE_INTEGER,
            "Maximum number of items in an antecedent.",
            pmml_attribute="maximumNumberOfAntecedentItems",
        ),
    ]
    min_consequent_items: Annotated[
        int | None,
        ArgumentSpec(
            Role.RULES,
            ValueKind.POSITIVE_INTEGER,
            "Minimum number of items in a consequent.",
            pmml_attribute="minimumNumberOfConsequentItems",
            upper_bound_name="max_consequent_items",
        ),
    ]
    max_consequent_items: Annotated[
        int | None,
        ArgumentSpec(
            Role.RULES,
            ValueKind.POSITIVE_INTEGER,
            "Maximum number of items in a consequent.",
            pmml_attribute="maximumNumberOfConsequentItems",
        ),
    ]
    min_lead: Annotated[
        Duration | None,
        ArgumentSpec(
            Role.RULES,
            ValueKind.DURATION,
            "Minimum time from a rule's antecedent to its consequent.",
            pmml_attribute="minimumAntConsSeparationTime",
            upper_bound_name="max_lead",
        ),
    ]
    max_lead: Annotated[
        Duration | None,
        ArgumentSpec(
            Role.RULES,
            ValueKind.DURATION,
            "Maximum time from a rule's antecedent to its consequent.",
            pmml_attribute="maximumAntConsSeparationTime",
        ),
    ]
    min_window: Annotated[
        Duration | None,
        ArgumentSpec(
            Role.RULES,
            ValueKind.DURATION,
            "Minimum time from a rule's first event to its last.",
            pmml_attribute="minimumTotalSequenceTime",
            upper_bound_name="window",
        ),
    ]


class ValueArguments(TypedDict, total=False):
    """The column by which the result is valued."""

    value: Annotated[
        Hashable,
        ArgumentSpec(
            Role.VALUE, ValueKind.COLUMN, "A column with a number per row, such as revenue, to sum."
        ),
    ]


class WeightArguments(TypedDict, total=False):
    """The column by which groups are weighted."""

    weight: Annotated[
        Hashable,
        ArgumentSpec(
            Role.VALUE,
            ValueKind.COLUMN,
            "A column with one weight per group, which supports and shares follow.",
        ),
    ]


class ValueRankingArguments(TypedDict, total=False):
    """Selection among the frequent sequences by their value."""

    min_value: Annotated[
        float | None,
        ArgumentSpec(Role.VALUE, ValueKind.SIGNED_NUMBER, "Minimum value of a frequent sequence."),
    ]
    rank_by: Annotated[
        Literal["count", "value"],
        ArgumentSpec(
            Role.VALUE,
            ValueKind.CHOICE,
            "The column that orders the sequences, and that top selects by.",
            default="count",
            choices=("count", "value"),
        ),
    ]


class RowArguments(TypedDict, total=False):
    """How a query uses the other columns of a row."""

    define: Annotated[
        Mapping[Any, Any] | None,
        ArgumentSpec(
            Role.QUERY,
            ValueKind.CONDITIONS,
            "Extra items by name, each for the rows that meet a condition such as 'price > 100'.",
        ),
    ]
    same: Annotated[
        Columns,
        ArgumentSpec(
            Role.QUERY, ValueKind.COLUMNS, "The column(s) in which all rows of an occurrence must agree."
        ),
    ]
    by: Annotated[
        Columns,
        ArgumentSpec(
            Role.QUERY,
            ValueKind.COLUMNS,
            "Segment by these column(s) of each group's first row that meets the first step.",
        ),
    ]
    period: Annotated[
        str | None,
        ArgumentSpec(
            Role.QUERY,
            ValueKind.TEXT,
            "Segment by the period, such as 'D', 'W' or 'M', in which a group first meets the first step.",
        ),
    ]


class SearchLimitArguments(TypedDict, total=False):
    """The limit at which a search for frequent sequences is aborted."""

    max_sequences: Annotated[
        int,
        ArgumentSpec(
            Role.EXECUTION,
            ValueKind.POSITIVE_INTEGER,
            "Raise an error after this many frequent sequences.",
            default=10_000_000,
        ),
    ]


class ExecutionArguments(TypedDict, total=False):
    """Settings that every call on a table accepts. They do not affect its result."""

    threads: Annotated[
        int | None,
        ArgumentSpec(Role.EXECUTION, ValueKind.POSITIVE_INTEGER, "Number of threads; all cores by default."),
    ]
    progress: Annotated[
        bool,
        ArgumentSpec(
            Role.EXECUTION,
            ValueKind.FLAG,
            "Allow a progress bar during long searches and Dask jobs.",
            default=True,
        ),
    ]


class CommonArguments(OrderArguments, SessionArguments, EventFilterArguments, ExecutionArguments):
    """The keyword arguments that every call on a table accepts."""


class MineArguments(
    OrderArguments,
    SessionArguments,
    EventFilterArguments,
    FollowUpArguments,
    ThresholdArguments,
    SizeArguments,
    TimeBoundArguments,
    CountingArguments,
    RequiredItemArguments,
    ExcludedItemArguments,
    SuperItemArguments,
    TaxonomyArguments,
    PruningArguments,
    RuleArguments,
    WeightArguments,
    ValueArguments,
    ValueRankingArguments,
    SearchLimitArguments,
    ExecutionArguments,
    closed=True,
):
    """The keyword arguments of `mine`, in the order in which summaries and PMML files list them."""


class DiscoverArguments(
    CommonArguments,
    FollowUpArguments,
    SizeArguments,
    TimeBoundArguments,
    CountingArguments,
    RequiredItemArguments,
    ExcludedItemArguments,
    SuperItemArguments,
    TaxonomyArguments,
    ValueArguments,
    closed=True,
):
    """The keyword arguments of `discover`."""


class EvaluateArguments(
    CommonArguments,
    FollowUpArguments,
    TimeBoundArguments,
    CountingArguments,
    SuperItemArguments,
    TaxonomyArguments,
    RuleArguments,
    WeightArguments,
    ValueArguments,
    closed=True,
):
    """The keyword arguments of `evaluate`."""


class DescribeArguments(CommonArguments, FollowUpArguments, closed=True):
    """The keyword arguments of `describe`."""


class QueryArguments(SpanArguments, CountingArguments, SuperItemArguments, RowArguments, total=False):
    """The keyword arguments of every call that matches a query."""

    min_gap: ArrowDurations | None
    max_gap: ArrowDurations | None


class FunnelArguments(
    CommonArguments, FollowUpArguments, QueryArguments, ValueArguments, WeightArguments, closed=True
):
    """The keyword arguments of `funnel`."""


class FindArguments(TimeParsingArguments, CommonArguments, QueryArguments, closed=True):
    """The keyword arguments of `find`."""


class PathsArguments(
    CommonArguments, FollowUpArguments, QueryArguments, ValueArguments, WeightArguments, closed=True
):
    """The keyword arguments of `paths`."""


class HistoryArguments(CommonArguments, FollowUpArguments, WeightArguments, closed=True):
    """The keyword arguments of `variants` and `transitions`."""


class ReportArguments(
    CommonArguments, FollowUpArguments, WeightArguments, ValueArguments, TaxonomyArguments, closed=True
):
    """The keyword arguments of `report`."""


class RecommendArguments(TimeParsingArguments, CommonArguments, ExcludedItemArguments, closed=True):
    """The keyword arguments of `recommend` and `backtest`."""


class ByGroupArguments(
    TimeParsingArguments, OrderArguments, EventFilterArguments, FollowUpArguments, closed=True
):
    """The keyword arguments of `seqframe.sklearn.by_group`."""


ARGUMENTS: frozendict[str, ArgumentSpec] = frozendict(
    (name, annotation.__metadata__[0])
    for group in (ColumnArguments, TimeParsingArguments, MineArguments, RowArguments)
    for name, annotation in get_type_hints(group, include_extras=True).items()
)
DEFAULTS: frozendict[str, Any] = frozendict((name, spec.default) for name, spec in ARGUMENTS.items())


def get_argument_names(*roles: Role) -> list[str]:
    """Return the names of the arguments that have any of `roles`, in declaration order."""
    return [name for name, spec in ARGUMENTS.items() if spec.role in roles]


def is_unspecified(name: str, value: Any) -> bool:
    """Return whether `value` is None or the default of the argument `name`."""
    return value is None or value is DEFAULTS[name] or (isinstance(value, str) and value == DEFAULTS[name])

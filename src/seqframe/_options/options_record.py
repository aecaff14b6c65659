"""The validated arguments of one call."""

from collections.abc import Collection
from dataclasses import field, make_dataclass
from typing import Any

from seqframe._options.argument_specs import Role, ValueKind
from seqframe._options.declarations import ARGUMENTS, is_unspecified
from seqframe._options.validators import validate_argument
from seqframe.errors import UnsupportedArgumentError

NO_WEIGHT_ADVICE = (
    "A test of significance counts each group as one observation, which a weight is not. Omit weight, and "
    "weigh the findings with df.seq.evaluate."
)
_PER_GROUP_ARGUMENTS = (
    "value",
    "weight",
    "label",
    "outcome",
    "churn",
    "only",
    "prune_pure",
    "min_lead",
    "max_lead",
    "min_window",
)

_OptionFields: Any = make_dataclass(
    "_OptionFields",
    [
        (name, Any, field(default=spec.default, kw_only=spec.role is not Role.COLUMNS))
        for name, spec in ARGUMENTS.items()
    ],
    namespace={"__post_init__": None},  # Makes the generated __init__ call the override in Options.
    frozen=True,
)


class Options(_OptionFields):
    """A frozen dataclass with one validated field for each entry of `ARGUMENTS`.

    The column arguments may be positional. None stands for an argument's default.
    """

    def __post_init__(self) -> None:
        """Validate and normalize each field, then check the fields against each other."""
        for name, spec in ARGUMENTS.items():
            value = getattr(self, name)
            if value is None:
                value = spec.default
            elif spec.accepts_class_mapping and hasattr(value, "items"):  # A dict or a Series.
                if not self.has_classes:
                    raise ValueError(f"{name} by class needs label=, the column of the classes.")
                value = {
                    label: validate_argument(f"{name}[{label!r}]", spec, threshold)
                    for label, threshold in value.items()
                }
            elif spec.accepts_arrow_list and isinstance(value, list | tuple):
                value = tuple(
                    None if bound is None else validate_argument(name, spec, bound) for bound in value
                )
            else:
                value = validate_argument(name, spec, value)
            object.__setattr__(self, name, value)
        self._validate_combinations()

    def _validate_combinations(self) -> None:
        """Raise ValueError if arguments contradict each other, or one lacks another that it needs."""
        for name, spec in ARGUMENTS.items():
            if spec.upper_bound_name and spec.kind is not ValueKind.DURATION:
                self.validate_bound_order(name, getattr(self, name), getattr(self, spec.upper_bound_name))
        if self.min_support is not None and self.min_count is not None:
            raise ValueError("Pass min_support or min_count, not both.")
        if self.selects_by_value and self.value is None:
            raise ValueError("min_value and rank_by='value' need value=, the column of numbers to sum.")
        if self.search_top and self.only == "maximal" and not self.has_threshold:
            raise ValueError("top with only='maximal' needs a threshold. Pass min_support or min_count.")
        if self.prune_pure and not self.has_classes:
            raise ValueError("prune_pure needs label=, the column of the classes.")
        self._validate_class_arguments()

    def _validate_class_arguments(self) -> None:
        """Raise ValueError unless `label`, `outcome`, `horizon` and `churn` define the class in one way."""
        names = [name for name in ("label", "outcome", "churn") if getattr(self, name) is not None]
        if len(names) > 1:
            raise ValueError(f"Pass {names[0]} or {names[1]}, not both: each defines the class of a group.")
        if self.horizon is not None and self.outcome is None:
            raise ValueError("horizon needs outcome=, the item that must occur within it.")
        if self.churn is not None and self.first is None:
            raise ValueError("churn needs first=, the period after which it starts, such as first='30D'.")
        if self.churn is not None and self.session is not None:
            raise ValueError("Pass churn or session, not both: a session has no later sessions to return in.")

    def validate_per_event_model(self) -> None:
        """Under per='event', raise if an argument is defined only for groups, or no time bound is set."""
        if self.per == "event":
            self.reject_arguments(
                _PER_GROUP_ARGUMENTS, "per='event' counts events, not groups, so it", "Omit one of the two."
            )
        self.validate_per_event_bounds()

    def validate_per_event_bounds(self) -> None:
        """Under per='event', raise ValueError unless a time bound limits the span of an occurrence."""
        if self.per == "event" and self.window is None and self.max_gap is None and self.max_skip is None:
            raise ValueError("per='event' needs window, max_gap or max_skip, to bound an occurrence's span.")

    def validate_bound_order(self, name: str, lower: Any, upper: Any) -> None:
        """Raise ValueError if `lower > upper`: the argument `name` and its upper bound, in the same unit."""
        if lower is not None and upper is not None and lower > upper:
            upper_name = str(ARGUMENTS[name].upper_bound_name)
            raise ValueError(
                f"{name}={getattr(self, name)!r} exceeds {upper_name}={getattr(self, upper_name)!r}. "
                f"Decrease {name} or increase {upper_name}."
            )

    @property
    def infers_item(self) -> bool:
        """Whether the item column is to be chosen from the table's columns."""
        return self.item is None and self.define is None

    @property
    def has_threshold(self) -> bool:
        """Whether `min_support` or `min_count` is set."""
        return self.min_support is not None or self.min_count is not None

    @property
    def selects_by_value(self) -> bool:
        """Whether `min_value` or `rank_by` selects among the frequent sequences."""
        return self.min_value is not None or self.rank_by == "value"

    @property
    def search_top(self) -> int | None:
        """`top` if the search applies it, or None if it applies only after the selection by value."""
        return None if self.selects_by_value else self.top

    @property
    def has_classes(self) -> bool:
        """Whether `label`, `outcome` or `churn` assigns a class to each group."""
        return self.label is not None or self.has_follow_up

    @property
    def has_users(self) -> bool:
        """Whether `session` splits the groups of a `group` column, so that sessions are not independent."""
        return self.session is not None and self.group is not None

    @property
    def has_follow_up(self) -> bool:
        """Whether a group's class is what happens after the events that are kept: `outcome` or `churn`."""
        return self.outcome is not None or self.churn is not None

    @property
    def follow_up_span(self) -> Any:
        """The duration `horizon` or `churn`, or None if groups are followed until the log ends."""
        return self.churn if self.horizon is None else self.horizon

    @property
    def has_leads(self) -> bool:
        """Whether `min_lead` or `max_lead` is set."""
        return self.min_lead is not None or self.max_lead is not None

    def get_specified(self) -> dict[str, Any]:
        """Return the arguments that affect the result and differ from their defaults, by name."""
        return {
            name: getattr(self, name)
            for name, spec in ARGUMENTS.items()
            if spec.affects_result and not is_unspecified(name, getattr(self, name))
        }

    def reject_arguments(self, names: Collection[str], subject: str, advice: str = "Omit it.") -> None:
        """Raise UnsupportedArgumentError ("`subject` takes no ...") if any argument in `names` is set."""
        if rejected := [name for name in self.get_specified() if name in names]:
            raise UnsupportedArgumentError(f"{subject} takes no {rejected[0]}. {advice}")


def parse_options(*columns: Any, **arguments: Any) -> Options:
    """Return the `Options` of a call that counts groups, and so requires `group` or a substitute for it."""
    options = Options(*columns, **arguments)
    if options.group is None and options.session is None and options.per == "group":
        raise TypeError(
            "group is required: pass the column that identifies a group, such as group='CUSTOMER_ID'. "
            "For a log that is a single stream, set per='event' or session='30min'."
        )
    return options

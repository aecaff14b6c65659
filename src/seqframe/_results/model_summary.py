"""The text of `model.summary()`: the data, the columns, the threshold, the constraints and a hint."""

from typing import Any

from seqframe._options import Role, get_argument_names
from seqframe._results.class_rules import has_outdated_tests
from seqframe._results.finding_kinds import ORDER_TESTS_KEY, describe_omitted_affinities
from seqframe._results.model_records import ModelContext, PatternRows
from seqframe._results.model_state import ModelState
from seqframe._results.precursors_view import describe_incidents, describe_no_precursors, has_precursors
from seqframe._results.thresholds import get_min_support

_FIELD_ARGUMENTS = get_argument_names(Role.COLUMNS, Role.PREPROCESSING, Role.TAXONOMY)
# The arguments that can prevent patterns of two events.
_RESTRICTIVE_ARGUMENTS = {
    *get_argument_names(Role.TIME, Role.ITEMS),
    *(name for name in get_argument_names(Role.SIZE) if name.startswith("min_")),
} - {"per"}


def format_summary(model: ModelState) -> str:
    """Return the multi-line text summary of `model`."""
    lines = (f"  {title + ':':<13}{text}" for title, text in get_summary_fields(model).items())
    return "\n".join([format_model_title(model), *lines])


def format_model_title(model: ModelState) -> str:
    """Return the first line of the summary of `model`."""
    n_rows = len(model.pattern_rows.nodes)
    return f"SequenceModel of {n_rows:,} sequence{'s' * (n_rows != 1)}"


def get_summary_fields(model: ModelState) -> dict[str, str]:
    """Return the lines of the summary by title: Data, Fields, Threshold, Constraints and, if any, Hint."""
    context = model.context
    specified = context.options.get_specified()
    sizes = {
        "group" if context.options.session is None else "session": context.dataset_statistics.n_groups,
        "event": context.dataset_statistics.n_events,
        "item": None if context.pmml_metadata else len(context.codebook.items),  # a file omits unused items
    }
    fields = {name: specified.get(name) for name in _FIELD_ARGUMENTS if name in specified or name == "order"}
    excluded = {*_FIELD_ARGUMENTS, "min_support", "min_count", *context.auto_options}
    constraints = [
        _format_arguments({name: value for name, value in specified.items() if name not in excluded}),
        *(
            f"{name}={specified[name]!r}, chosen automatically"
            if name in specified
            else f"no {name}, chosen automatically"
            for name in context.auto_options
        ),
    ]
    hint = _get_hint(context, model.pattern_rows)
    return {
        "Data": ", ".join(
            f"{size:,} {noun}{'s' * (size != 1)}" for noun, size in sizes.items() if size is not None
        ),
        **({"Incidents": describe_incidents(context)} if has_precursors(context) else {}),
        **({"Classes": _describe_quartiles(context)} if "quartiles" in context.discovery else {}),
        "Fields": _format_arguments(fields),
        "Threshold": _format_threshold(context),
        "Constraints": "; ".join(filter(None, constraints)) or "none",
        **({"Omitted": omitted} if (omitted := describe_omitted_affinities(context.discovery)) else {}),
        **({"Hint": hint} if hint else {}),
    }


def _describe_quartiles(context: ModelContext) -> str:
    """Return the Classes line of the summary, for a model whose continuous label `discover` has split."""
    assert context.codebook.classes is not None
    lowest, *others = context.codebook.classes
    starts = (f"{name} from {cut}" for name, cut in zip(others, context.discovery["quartiles"], strict=True))
    return (
        f"quartiles of the continuous {context.options.label!r}: {', '.join([f'{lowest} lowest', *starts])}"
    )


def _get_hint(context: ModelContext, rows: PatternRows) -> str | None:
    """Return advice if `rows` is outdated, is empty or has no pattern of two events, and otherwise None."""
    options = context.options
    if has_outdated_tests(context):
        flaw = (
            "compare truncated groups with whole ones"
            if options.has_follow_up
            else "treat a user's sessions as independent"
        )
        return f"Refit this model. Its p-values are from an older release, and {flaw}."
    if has_precursors(context):
        return None if len(rows.nodes) else describe_no_precursors(context)
    if context.discovery and not len(rows.nodes) and describe_omitted_affinities(context.discovery):
        return "No significant sequences: some items go together, but in no significant order."
    if (
        ORDER_TESTS_KEY in context.discovery
        and not len(rows.nodes)
        and None not in (options.session, options.group)
    ):
        return "No significant sequences, with each group as one trial however many sessions it has."
    if context.discovery:
        reason = "differs between the classes" if options.has_classes else "exceeds its expected count"
        return None if len(rows.nodes) else f"No significant sequences: none {reason} at this alpha."
    if (
        context.database is None
        or (context.min_count is None and get_min_support(context) is None)
        or 1 in (options.max_length, options.max_items)
        or rows.tree.length[rows.nodes].max(initial=0) > 1
    ):
        return None
    problem = "No frequent sequence has two events." if len(rows.nodes) else "No sequence is frequent."
    if context.dataset_statistics.max_length == 1:
        return f"{problem} Each group has one event: check that group is the id column and order the time."
    if context.n_units == 1:
        return f"{problem} The table is one group: for a stream, set per='event' or session='30min'."
    restrictive = [name for name in options.get_specified() if name in _RESTRICTIVE_ARGUMENTS]
    remedies = [
        *(["lower the threshold, or omit it to have one chosen"] if options.has_threshold else []),
        *(["set min_length=2 to exclude single events from top"] if options.top else []),
        *([f"relax {' or '.join(restrictive)}"] if restrictive else []),
    ]
    return f"{problem} Try to {', or '.join(remedies or ['set min_length=2, or use a coarser item column'])}."


def _format_threshold(context: ModelContext) -> str:
    """Return the Threshold line of the summary, such as 'min_count=3 (75.00% of groups)'."""
    options = context.options
    if context.discovery:
        return f"significant at alpha={context.discovery.get('alpha')}"
    if context.weighting and context.weighting.min_supports:
        text = f"min_support={get_min_support(context)!r} of the weight"
        return text if options.has_threshold else f"{text}, chosen automatically"
    if context.min_count is None:
        return "none" if options.min_support is None else f"min_support={options.min_support!r}"
    if options.search_top and not options.has_threshold:
        return "none"
    text = f"min_count={context.min_count!r}"
    if options.min_support is not None:
        return f"min_support={options.min_support!r} ({text})"
    if isinstance(context.min_count, int) and context.n_units:
        text += f" ({context.min_count / context.n_units:.2%} of {options.per}s)"
    return text if options.has_threshold else f"{text}, chosen automatically"


def _format_arguments(arguments: dict[str, Any]) -> str:
    """Return `arguments` as the keyword arguments of a call, with tuples shown as lists."""
    return ", ".join(
        f"{name}={list(value) if isinstance(value, tuple) else value!r}" for name, value in arguments.items()
    )

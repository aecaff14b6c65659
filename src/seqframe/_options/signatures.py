"""The decorators that make a public call's signature, docstring and accepted arguments agree."""

import re
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from functools import wraps
from inspect import Parameter, signature
from typing import Any, cast, get_args, get_type_hints

from seqframe._options.argument_specs import ArrowDurations, Role
from seqframe._options.declarations import ARGUMENTS, DEFAULTS, is_unspecified
from seqframe.errors import UnsupportedArgumentError

type Advice = Mapping[Role | str, str]

_DATA_ENTRY = """\
data : DataFrame, path or Source
    The event table: a pandas, Polars or Dask DataFrame, an Arrow table, or a file."""
_PARAMETERS_SECTION = re.compile(r"(?s)(?<=Parameters\n----------\n).*?(?=\n\n\w+\n---)")
_PARAMETER_ENTRY = re.compile(r"(?m)^((\w+) : .*(?:\n    .*)*)")


def declare_arguments[F: Callable[..., Any]](advice: Advice = frozendict()) -> Callable[[F], F]:
    """Return a decorator that restricts a function to the arguments that its signature declares.

    The keys of its `**options: Unpack[...]` become keyword-only parameters for `inspect.signature`, and the
    shared arguments are added to its docstring. An argument of another call raises
    UnsupportedArgumentError, with the remedy that `advice` has for its name or its role.
    """

    def decorate_call(function: F) -> F:
        """Wrap `function` in the argument check, and expand its signature and docstring."""
        declared = signature(function)
        parameters = [
            expanded
            for parameter in declared.parameters.values()
            for expanded in _expand_parameter(parameter)
        ]
        accepted = [parameter.name for parameter in parameters]
        positional = [parameter.name for parameter in parameters if parameter.kind < Parameter.KEYWORD_ONLY]
        # The column arguments have the same positions in every call, also in one that takes no label.
        trailing = ("label", "freq", "date_format") if positional[-1] == "names" else ()
        call_name = function.__qualname__.removesuffix(".__init__")

        @wraps(function)
        def call_with_accepted(*args: Any, **kwargs: Any) -> Any:
            """Call `function` once `_select_accepted` has checked the keyword arguments."""
            if len(positional) < len(args) <= len(positional) + len(trailing):
                by_name = dict(zip(trailing, args[len(positional) :], strict=False))
                return call_with_accepted(*args[: len(positional)], **by_name, **kwargs)
            return function(*args, **_select_accepted(call_name, kwargs, accepted, advice))

        vars(call_with_accepted)["__signature__"] = declared.replace(parameters=parameters)
        return cast(F, document_parameters(call_with_accepted))

    return decorate_call


def document_parameters[F: Callable[..., Any]](function: F, shared_entries: str = "") -> F:
    """Apply `complete_docstring` to the docstring of `function`, and return `function`."""
    function.__doc__ = complete_docstring(function.__doc__, function, shared_entries)
    return function


def complete_docstring(docstring: str | None, function: Callable[..., Any], shared_entries: str = "") -> str:
    """Return `docstring` with one entry in its Parameters section for each parameter of `function`, in order.

    An entry comes from the section itself, or else from `shared_entries`, or else from `ARGUMENTS`.
    """

    def format_section(section: re.Match[str]) -> str:
        """Return the entries that replace the matched `section`."""
        text = f"{_DATA_ENTRY}\n{shared_entries}\n{section[0]}"
        entries = {name: entry for entry, name in _PARAMETER_ENTRY.findall(text)}
        return "\n".join(
            entries.get(name) or _format_entry(parameter)
            for name, parameter in signature(function).parameters.items()
            if name != "self"
        )

    return _PARAMETERS_SECTION.sub(format_section, docstring or "")


def _expand_parameter(parameter: Parameter) -> list[Parameter]:
    """Return a keyword-only parameter for each key of `**options: Unpack[...]`; any other, unchanged."""
    if parameter.kind is not Parameter.VAR_KEYWORD:
        return [parameter]
    return [
        Parameter(name, Parameter.KEYWORD_ONLY, default=DEFAULTS[name], annotation=annotation)
        for name, annotation in get_type_hints(get_args(parameter.annotation)[0]).items()
    ]


def accepts_arrow_list(parameter: Parameter) -> bool:
    """Return whether `parameter` of a call takes a list with a value for each arrow of a query."""
    return ArrowDurations in get_args(parameter.annotation)


def _format_entry(parameter: Parameter) -> str:
    """Return the numpydoc entry of a parameter that `ARGUMENTS` declares."""
    spec = ARGUMENTS[parameter.name]
    type_text = " or ".join(map(repr, spec.choices)) or spec.kind.value
    if spec.accepts_class_mapping:
        type_text += " or dict by class"
    if accepts_arrow_list(parameter):
        type_text += ", or a list with one or None for each arrow between two steps"
    if parameter.default is not parameter.empty:
        type_text += ", optional" if parameter.default is None else f", default {parameter.default!r}"
    return f"{parameter.name} : {type_text}\n    {spec.help}"


def _select_accepted(
    call_name: str, arguments: dict[str, Any], accepted: Collection[str], advice: Advice
) -> dict[str, Any]:
    """Return the `arguments` that are in `accepted`. Raise for any other, unless it has its default value."""
    for name in [name for name in arguments if name not in accepted]:
        if name not in ARGUMENTS:
            similar = " or ".join(get_close_matches(name, accepted, n=2))
            hint = f"Did you mean {similar}?" if similar else "Its docstring lists the arguments."
            raise TypeError(f"{call_name}() has no argument {name!r}. {hint}")
        if not is_unspecified(name, arguments[name]):
            remedy = advice.get(name) or advice.get(
                ARGUMENTS[name].role, "It has no effect here, so omit it."
            )
            raise UnsupportedArgumentError(f"{call_name}() takes no {name}. {remedy}")
    return {name: value for name, value in arguments.items() if name in accepted}

"""Creation of single XML elements, and attribute access whose errors give the line in the file."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from lxml import etree

from seqframe._pmml.typed_json import decode_json, encode_json

type Element = etree._Element

EXTENDER = "seqframe"
EXTENSION_FORMAT = 3  # of seqframe's Extensions; increase it when an older release would misread them
_INVALID_XML_CHARACTER = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class PMMLParseError(ValueError):
    """An element of a PMML file is invalid. `problem` completes a sentence that starts with its tag."""

    def __init__(self, element: Element, problem: str) -> None:
        super().__init__(f"line {element.sourceline}: {get_local_name(element)} {problem}")


def make_element(tag: str, /, *children: Element, **attributes: Any) -> Element:
    """Return an element without a namespace, omitting the `attributes` that are None."""
    element = etree.Element(tag, format_attributes(tag, **attributes))
    element.extend(children)
    return element


def format_attributes(tag: str, /, **attributes: Any) -> dict[str, str]:
    """Return the `attributes` that are not None as text. Raise ValueError if XML cannot represent one."""
    texts = {
        name: np.format_float_positional(value, trim="-") if isinstance(value, float) else str(value)
        for name, value in attributes.items()
        if value is not None
    }
    for name, text in texts.items():
        if match := _INVALID_XML_CHARACTER.search(text):
            raise ValueError(
                f"Cannot write the {tag} with {name}={text!r}: {match[0]!r} is not allowed in XML. "
                "Remove that character from the data, or select the sequences that do not contain it."
            )
    return texts


def make_extension(name: str, value: Any) -> Element:
    """Return a seqframe Extension element that stores `value` as typed JSON."""
    return make_element("Extension", extender=EXTENDER, name=name, value=encode_json(value))


def read_extensions(element: Element) -> dict[str, Any]:
    """Return the values of the seqframe Extensions among the children of `element`, by name."""
    with add_element_context(element, "has an invalid seqframe Extension"):
        return {
            child.attrib["name"]: decode_json(child.attrib["value"])
            for child in element.iterchildren("{*}Extension")
            if child.get("extender") == EXTENDER
        }


@contextmanager
def add_element_context(element: Element, problem: str) -> Iterator[None]:
    """Convert the errors that untrusted values can cause in the block to a PMMLParseError at `element`."""
    try:
        yield
    except PMMLParseError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise PMMLParseError(element, f"{problem}: {str(error)[:300]}") from None


def get_local_name(element: Element) -> str:
    """Return the tag of `element` without its namespace."""
    return strip_namespace(element.tag)


# Returns a tag without its namespace. Loops over many elements call this directly.
strip_namespace: Callable[[Any], str] = lru_cache(256)(lambda tag: str(tag).rpartition("}")[2])


def require_child(element: Element, tag: str) -> Element:
    """Return the first child of `element` with this `tag`, or raise PMMLParseError."""
    for child in element:  # faster than a filter, which lxml compiles on each call
        if strip_namespace(child.tag) == tag:
            return child
    raise PMMLParseError(element, f"has no {tag}.")


def require_attribute(element: Element, name: str) -> str:
    """Return the attribute `name` of `element`, or raise PMMLParseError."""
    if (text := element.get(name)) is None:
        raise PMMLParseError(element, f"has no {name}.")
    return text


def read_float(element: Element, name: str) -> float:
    """Return the attribute `name` of `element` as a float, or NaN if it is absent."""
    try:
        return float(element.get(name, "nan"))
    except ValueError:
        raise PMMLParseError(
            element, f"has {name}={element.attrib[name][:40]!r}, which is not a number."
        ) from None


def read_floats(element: Element, names: list[str]) -> list[float]:
    """Return `read_float` for each of `names`, which is faster if they are all the attributes, in order."""
    if element.keys() == names:
        try:
            return [*map(float, element.values())]
        except ValueError:
            pass  # `read_float` names the attribute
    return [read_float(element, name) for name in names]


def read_count[T](element: Element, name: str, default: T, maximum: int = 2**31 - 1) -> int | T:
    """Return the attribute `name` of `element` as an integer in [0, maximum], or `default` if absent."""
    if math.isnan(value := read_float(element, name)):
        return default
    if not (0 <= value <= maximum and value.is_integer()):
        raise PMMLParseError(element, f"has {name}={value:g}, which is not an integer in [0, {maximum:,}].")
    return int(value)

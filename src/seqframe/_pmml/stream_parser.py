"""Incremental parsing, in bounded memory, of a PMML file that may be large, invalid or malicious."""

import re
from collections.abc import Callable, Mapping
from itertools import filterfalse, groupby
from typing import IO

from lxml import etree

from seqframe import limits
from seqframe._pmml.xml_elements import Element, PMMLParseError, get_local_name

type _Handlers = Mapping[str, Callable[[list[Element]], None]]  # by tag

LIMIT_REMEDY = "Increase the limit if you trust the file."
_CHUNK_BYTES = 2**18
_NAMESPACE = re.compile(r"https?://www\.dmg\.org/PMML-(\d)_(\d)")
_NON_MODEL_TAGS = {"Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary", "Extension"}


def parse_stream(file: IO[bytes], handlers: _Handlers, encoding: str | None) -> Element:
    """Parse `file` and return its SequenceModel element.

    The children of the model whose tag is in `handlers` are passed to that handler in runs, and may then be
    removed from the tree. `encoding` overrides the XML declaration.
    """
    parser = etree.XMLPullParser(
        # The DataDictionary precedes the model, so its event allows the root to be validated early.
        tag=["{*}" + tag for tag in [*handlers, "DataDictionary"]],
        encoding=encoding,
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        huge_tree=False,  # libxml2 then rejects nesting beyond 256 levels and texts beyond 10 MB
        remove_blank_text=True,
        remove_comments=True,
        remove_pis=True,
    )
    root = model = first_child = None
    # The tree keeps the bytes before the first handled child (header) and since the last one (pending).
    total_bytes = header_bytes = pending_bytes = 0
    try:
        while chunk := file.read(_CHUNK_BYTES):
            parser.feed(chunk)
            total_bytes += len(chunk)
            pending_bytes += len(chunk)
            completed = [element for _, element in parser.read_events()]
            if completed and root is None:
                root = _validate_root(completed[0].getroottree().getroot())
            if model is None:
                parents = {element.getparent() for element in completed}
                model = next((parent for parent in parents if _is_top_level_model(parent, root)), None)
            if model is not None and (
                children := [child for child in completed if child.getparent() is model]
            ):
                if first_child is None:
                    first_child = children[0]
                    header_bytes = pending_bytes
                pending_bytes = 0
                # lxml frees an element quickly only if no Python object refers to it.
                del completed
                _handle_children(model, first_child, children, handlers)
            _check_size_limits(total_bytes, header_bytes + pending_bytes, root)
        return _require_single_model(_validate_root(parser.close()))
    except etree.XMLSyntaxError as error:
        raise ValueError(f"it is truncated, corrupt or not XML ({' '.join(error.msg.split())}).") from None


def _is_top_level_model(element: Element | None, root: Element | None) -> bool:
    """Return whether `element` is a SequenceModel directly below `root`."""
    return element is not None and element.getparent() is root and get_local_name(element) == "SequenceModel"


def _handle_children(model: Element, first: Element, children: list[Element], handlers: _Handlers) -> None:
    """Pass each of `children` to its handler, empty that list, and free the children of `model` before it.

    The `first` handled child and the last one remain, since the parser may still use them. Raise
    PMMLParseError if a child between them is neither an Extension nor has a handler.
    """
    for tag, run in groupby(children, get_local_name):
        elements = list(run)
        if tag not in handlers:
            raise PMMLParseError(elements[0], "does not belong in a SequenceModel.")
        handlers[tag](elements)
        elements.clear()
    start = model.index(first) + 1
    stop = model.index(children[-1])
    for child in filterfalse({*children}.__contains__, model[start:stop]):
        if (tag := get_local_name(child)) not in handlers and tag != "Extension":
            raise PMMLParseError(child, "does not belong among the items, sequences and rules.")
    children.clear()
    del model[start:stop]


def _check_size_limits(total_bytes: int, retained_bytes: int, root: Element | None) -> None:
    """Raise LimitError if the bytes read so far, or those that remain in the tree, exceed their limit."""
    if root is not None and retained_bytes > limits.PMML_HELD_BYTES:
        _require_single_model(root)  # if the file has another type of model, that is the better message
    limits.check_limit("PMML_BYTES", total_bytes, "The bytes of the PMML file", LIMIT_REMEDY)
    limits.check_limit(
        "PMML_HELD_BYTES", retained_bytes, "The bytes outside the items, sequences and rules", LIMIT_REMEDY
    )


def _validate_root(root: Element) -> Element:
    """Return `root` if it is a PMML element of a supported version with no DOCTYPE, or raise ValueError."""
    if root.getroottree().docinfo.doctype:
        raise ValueError("it has a DOCTYPE, which PMML does not need and seqframe does not load. Remove it.")
    if get_local_name(root) != "PMML":
        raise ValueError(f"it is not PMML: its root element is {get_local_name(root)[:80]}.")
    if namespace := etree.QName(root).namespace:
        match = _NAMESPACE.match(namespace)
        if not match or not "3.0" <= f"{match[1]}.{match[2]}" <= "4.4":
            raise ValueError(f"its namespace {namespace[:80]!r} is not that of PMML 3.0 to 4.4.")
    return root


def _require_single_model(root: Element) -> Element:
    """Return the SequenceModel below `root`. Raise ValueError if there is none or more than one."""
    models = root.findall("{*}SequenceModel")
    if len(models) > 1:
        raise PMMLParseError(models[1], "is the second in this file. Save each model in its own file.")
    if not models:
        found = next((tag for tag in map(get_local_name, root) if tag not in _NON_MODEL_TAGS), "no model")
        raise ValueError(f"it contains {found[:80]}, but only a SequenceModel can be read.")
    return models[0]

"""The Taxonomy element, which lists the parents from `taxonomy` and the members of list super-items."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd
from lxml import etree

from seqframe._encoding import ItemCatalog
from seqframe._options import Options
from seqframe._pmml.xml_elements import (
    Element,
    PMMLParseError,
    format_attributes,
    get_local_name,
    make_element,
)
from seqframe._results import ModelContext, resolve_super_items

type _Edge = tuple[str, str]  # (child, parent)


def write_taxonomy(context: ModelContext) -> Element | None:
    """Return the Taxonomy element of a model, or None if no item has a parent."""
    items = context.codebook.items
    edges = [
        (member, code)
        for code, members in resolve_super_items(context.codebook, context.options, include_taxonomy=False)
        if isinstance(members, np.ndarray)
        for member in members.tolist()
    ]
    if items.parents is not None:
        edges += [(child, parent) for child, parent in enumerate(items.parents.tolist()) if parent >= 0]
    if not edges:
        return None
    texts = [format_attributes("Taxonomy", value=text)["value"] for text in items.qualified_texts.to_pylist()]
    table = make_element("InlineTable")
    for child, parent in edges:
        row = etree.SubElement(table, "row")
        etree.SubElement(row, "child").text = texts[child]
        etree.SubElement(row, "parent").text = texts[parent]
    relation = make_element("ChildParent", table, childField="child", parentField="parent")
    return make_element("Taxonomy", relation, name="superItems")


def read_parents(field: Element, items: ItemCatalog, options: Options) -> np.ndarray:
    """Return `ItemCatalog.parents` of a model with `taxonomy`, from the Taxonomy of the DataField `field`."""
    texts = pd.Series(items.qualified_texts.to_pylist(), dtype=object)
    ancestors = np.setdiff1d(items.get_field_codes(-1), items.get_super_item_codes(options.super_items or ()))
    codes = dict(zip(texts[ancestors], ancestors.tolist(), strict=True))
    parents = {child: codes[parent] for child, parent in _read_edges(field) if parent in codes}
    return np.array([parents.get(text, -1) for text in texts], np.int32)


def read_leaves(field: Element) -> dict[str, list[str]]:
    """Return the leaf descendants of each parent value in the Taxonomy of the DataField `field`."""
    children = defaultdict(list)
    for child, parent in _read_edges(field):
        children[parent].append(child)
    leaves: dict[str, list[str]] = {}
    for value in TopologicalSorter(children).static_order():  # children first
        if value in children:
            found = (leaf for child in children[value] for leaf in leaves.get(child, [child]))
            leaves[value] = list(dict.fromkeys(found))
    return leaves


def _read_edges(field: Element) -> list[_Edge]:
    """Return the edges of the Taxonomy of `field`. Raise PMMLParseError at a row that is part of a cycle."""
    rows = dict(_iter_rows(field))
    parent_values = {parent for _, parent in rows}
    sorter = TopologicalSorter[str]()
    for child, parent in rows:
        if child in parent_values:
            sorter.add(parent, child)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise PMMLParseError(
            rows[cycle[0], cycle[1]],
            f"closes a cycle in the Taxonomy: {' is under '.join(map(repr, cycle))}.",
        ) from None
    return list(rows)


def _iter_rows(field: Element) -> Iterator[tuple[_Edge, Element]]:
    """Yield the edge and the element of each row in the inline tables of the Taxonomy of `field`."""
    relations = (
        relation
        for taxonomy in field.itersiblings("{*}Taxonomy")
        if taxonomy.get("name") == field.get("taxonomy")
        for relation in taxonomy.iterfind("{*}ChildParent")
    )
    for relation in relations:
        child_field = relation.get("childField", "")
        parent_field = relation.get("parentField", "")
        for row in relation.iterfind("{*}InlineTable/{*}row"):
            cells = {get_local_name(cell): cell.text for cell in row}
            if (child := cells.get(child_field)) and (parent := cells.get(parent_field)):
                yield (child, parent), row

"""Strata of comparable groups: those of similar size that agree on which given patterns they contain."""

from typing import NamedTuple, Self

import numpy as np

from seqframe._core import SequenceDatabase
from seqframe._jit import as_kernel_array, jit_kernel

# Smaller strata lose power. In larger ones, size would still predict a class that depends on size.
_MIN_STRATUM_SIZE = 12


class Strata(NamedTuple):
    """A partition of labelled groups into strata."""

    group_strata: np.ndarray  # int32: the stratum of each group
    group_labels: np.ndarray  # int32: the class of each group
    class_counts: np.ndarray  # the number of groups, by stratum and class
    sizes: np.ndarray  # the number of groups in each stratum


class Stratification(NamedTuple):
    """Groups sorted by cell, then by size. Each call of `split_cells` divides every cell in two."""

    group_sizes: np.ndarray  # int64, by group
    order: np.ndarray  # the sorted groups
    cells: np.ndarray  # int64: the cell of each entry of `order`

    @classmethod
    def from_sizes(cls, group_sizes: np.ndarray, group_cells: np.ndarray | None = None) -> Self:
        """Return the stratification by `group_sizes` within `group_cells`, by default a single cell."""
        cells = np.zeros(len(group_sizes), np.int64) if group_cells is None else group_cells.astype(np.int64)
        order = np.lexsort((group_sizes, cells))
        return cls(as_kernel_array(group_sizes, np.int64), order, cells[order])

    def split_cells(self, groups: np.ndarray) -> Self:
        """Return a stratification in which each cell is split into its members of `groups` and the rest."""
        is_member = np.zeros(len(self.order), bool)
        is_member[groups] = True
        is_member = is_member[self.order]
        permutation = np.argsort(is_member, kind="stable")
        keys = (2 * self.cells + is_member)[permutation]
        return self._replace(
            order=self.order[permutation],
            cells=np.cumsum(np.diff(keys, prepend=keys[0]) != 0, dtype=np.int64),
        )

    def build_strata(self, labels: np.ndarray, n_classes: int) -> Strata:
        """Cut each cell into strata of similar size, and count the groups of each of `labels` in them."""
        group_strata = np.empty(len(self.order), np.int32)
        n_strata = _assign_strata(self.group_sizes[self.order], self.cells, self.order, group_strata)
        class_counts = np.bincount(
            group_strata.astype(np.int64) * n_classes + labels, minlength=n_strata * n_classes
        ).reshape(n_strata, -1)
        return Strata(
            group_strata, as_kernel_array(labels, np.int32), class_counts, np.bincount(group_strata)
        )


def stratify_by_size(sizes: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
    """Return a stratum for each group, of groups with similar `sizes` and equal `cells`."""
    return (
        Stratification.from_sizes(sizes, cells).build_strata(np.zeros(len(sizes), np.int32), 1).group_strata
    )


def measure_group_sizes(database: SequenceDatabase, super_items: np.ndarray) -> np.ndarray:
    """Return two rows: each group's number of events, and its number of items other than `super_items`."""
    row_offsets = database.drop_items(super_items).item_offsets[database.group_offsets]
    return np.diff([database.group_offsets, row_offsets])


@jit_kernel
def _assign_strata(sizes: np.ndarray, cells: np.ndarray, groups: np.ndarray, group_strata: np.ndarray) -> int:
    """Write the stratum of each of `groups` to `group_strata`, and return the number of strata.

    `sizes` and `cells` are parallel to the sorted `groups`. A stratum ends with its cell, or at the first
    change of size after `_MIN_STRATUM_SIZE` groups.
    """
    stratum = n_members = 0
    for index in range(len(sizes)):
        if index and (
            cells[index] != cells[index - 1]
            or (n_members >= _MIN_STRATUM_SIZE and sizes[index] != sizes[index - 1])
        ):
            stratum += 1
            n_members = 0
        group_strata[groups[index]] = stratum
        n_members += 1
    return stratum + 1

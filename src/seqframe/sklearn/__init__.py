"""Sequences as features for scikit-learn, as in Lesh, Zaki and Ogihara's feature mining."""

from seqframe.sklearn._samples import by_group
from seqframe.sklearn._transformer import SequenceFeatures

__all__ = ["SequenceFeatures", "by_group"]

by_group.__module__ = __name__  # The module under which pickles refer to it.

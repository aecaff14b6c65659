"""Writing and reading a model as a PMML SequenceModel, and pickling it. No other package uses XML."""

lazy from seqframe._pmml.pickling import deserialize_state, serialize_state
lazy from seqframe._pmml.pmml_reader import read_state
lazy from seqframe._pmml.pmml_writer import write_pmml

__all__ = [
    "PMML_VERSIONS",
    "deserialize_state",
    "is_compressed",
    "read_state",
    "serialize_state",
    "write_pmml",
]

import os

PMML_VERSIONS = ("4.1", "4.2", "4.3", "4.4")


def is_compressed(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` has the suffix of a gzip file."""
    return os.fspath(path).lower().endswith(".gz")

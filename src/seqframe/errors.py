"""The exceptions and warnings that seqframe defines."""

__all__ = ["DataWarning", "LimitError", "TooManySequencesError", "UnsupportedArgumentError"]


class LimitError(RuntimeError):
    """A job would exceed one of the limits in `seqframe.limits`. The message names it and gives a remedy.

    Examples
    --------
    >>> import seqframe
    >>> query = " -> ".join(["{A}"] * 100)
    >>> seqframe.examples.paper().seq.funnel(query, "group", "time", "item")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    seqframe.errors.LimitError: ... exceeds seqframe.limits.QUERY_STEPS=64. ...
    """


class TooManySequencesError(LimitError):
    """A search found more frequent sequences than `max_sequences` allows.

    Examples
    --------
    >>> import seqframe
    >>> df = seqframe.examples.paper()
    >>> df.seq.mine("group", "time", "item", min_count=1, max_sequences=5)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    seqframe.errors.TooManySequencesError: ...max_sequences...
    """


class UnsupportedArgumentError(TypeError, ValueError):
    """An argument cannot affect this call, or is not defined in combination with another argument.

    Examples
    --------
    >>> import seqframe
    >>> seqframe.examples.paper().seq.describe("group", "time", "item", top=2)
    Traceback (most recent call last):
    seqframe.errors.UnsupportedArgumentError: describe() takes no top. It has no effect here, so omit it.
    """


class DataWarning(UserWarning):
    """Rows were dropped, a named item is absent from the table, or a value was chosen automatically.

    Examples
    --------
    >>> import warnings
    >>> import seqframe
    >>> with warnings.catch_warnings(action="ignore", category=seqframe.DataWarning):
    ...     model = seqframe.examples.paper().seq.mine("group", "time", "item", min_count=3, exclude="Z")
    """

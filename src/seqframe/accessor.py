"""`df.seq`: the calls of `seqframe.api` as methods of a DataFrame."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, Concatenate

import pandas as pd

from seqframe import api
from seqframe._options.signatures import document_parameters

__all__ = ["SeqAccessor"]


def _convert_to_method[**P, R](
    call: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[SeqAccessor, P], R]:
    """Return `call` as a method that passes the accessor's DataFrame as `data`."""

    @wraps(call)
    def call_with_frame(self: SeqAccessor, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run `call` on the accessor's DataFrame."""
        return call(self._frame, *args, **kwargs)

    data, *others = signature(call).parameters.values()
    vars(call_with_frame)["__signature__"] = signature(call).replace(
        parameters=[data.replace(name="self"), *others]
    )
    return document_parameters(call_with_frame)


class SeqAccessor:
    """The `seq` accessor of pandas and Dask DataFrames, which importing seqframe registers.

    Parameters
    ----------
    frame : DataFrame
        The event table that the methods operate on.

    Examples
    --------
    >>> import seqframe
    >>> seqframe.examples.paper().seq.mine("group", "time", "item", min_count=3).n_groups
    4
    """

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    mine = _convert_to_method(api.mine)
    discover = _convert_to_method(api.discover)
    evaluate = _convert_to_method(api.evaluate)
    describe = _convert_to_method(api.describe)
    report = _convert_to_method(api.report)
    funnel = _convert_to_method(api.funnel)
    find = _convert_to_method(api.find)
    paths = _convert_to_method(api.paths)
    variants = _convert_to_method(api.variants)
    transitions = _convert_to_method(api.transitions)
    recommend = _convert_to_method(api.recommend)
    backtest = _convert_to_method(api.backtest)


pd.api.extensions.register_dataframe_accessor("seq")(SeqAccessor)

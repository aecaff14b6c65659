"""Convert times that a PMML file from another producer stores as days or seconds since an epoch."""

from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from seqframe._encoding import (
    add_order_error_context,
    convert_order_columns,
    explode_list_columns,
    find_columns,
    parse_order_texts,
)
from seqframe._options import Options

_YEAR_10000 = np.datetime64("10000", "us").astype(np.int64)


class Epoch(NamedTuple):
    """A PMML data type that counts time since an epoch, such as dateDaysSince[0]."""

    unit: Any  # "D" or "s"
    offset: int  # the value that represents 1970-01-01

    def convert_order_column(self, frame: pd.DataFrame, options: Options) -> pd.DataFrame:
        """Return `frame` with a numeric order column converted to datetimes. Other columns are unchanged."""
        if options.date_format or options.epoch_unit or len(find_columns(frame, options)["order"]) != 1:
            return frame
        frame, columns, _ = explode_list_columns(frame, options)
        frame = frame.copy(deep=False)
        with add_order_error_context(options):
            order = convert_order_columns(columns["order"], options, None)[0].values
            if order.dtype.kind in "iuf":
                frame[columns["order"][0].name] = self._to_datetimes(order.to_numpy(float, na_value=np.nan))
        return frame

    def convert_value(self, value: Any) -> Any:
        """Return a number or numeric text `value` as a Timestamp, and any other value unchanged."""
        number = value
        if isinstance(value, str):
            with suppress(ValueError):
                number = parse_order_texts(pa.array([value.strip()], pa.large_string()), None).values[0]
        if isinstance(number, Real) and not isinstance(number, np.timedelta64):
            return pd.Timestamp(self._to_datetimes(np.array([number], float))[0])
        return value

    def _to_datetimes(self, numbers: np.ndarray) -> np.ndarray:
        """Return `numbers` as datetime64[us]. The range of nanoseconds would not include the year 0."""
        microseconds = (numbers - self.offset) * (np.timedelta64(1, self.unit) // np.timedelta64(1, "us"))
        if (is_out_of_range := np.abs(microseconds) >= _YEAR_10000).any():
            raise ValueError(
                f"the model counts time in {'days' if self.unit == 'D' else 'seconds'}, and "
                f"{numbers[is_out_of_range][0]:.0f} is out of range. Pass dates, or date_format='%Y%m%d' "
                "if the number encodes a date."
            )
        return np.rint(microseconds).astype("M8[us]")

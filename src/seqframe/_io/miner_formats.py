"""The text formats of other sequence miners: SPMF's, and the baskets of cSPADE and arulesSequences."""

import os
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seqframe._encoding import resemble_digit_dates
from seqframe._io.text_files import read_text, try_cast_integers

_SEPARATOR = "\0"  # replaces each separator outside quotes in a basket file
_UNSUPPORTED_DIALECTS = frozendict(  # by a regex for one of their tokens
    {
        r"^-(0\d*|[3-9]|\d\d+)$": "with dimensions (-3)",
        r"\([-\d.]+\)$": "with values, as in 1(2)",
        r"\[[-\d.]+\]$|^SUtility:|^\d+:\d+:\d+$": "with utilities, as in 1[5]",
        r"^#[A-Z]+:": "for results (#SUP:)",
        r"^<[-\d.]*\.\d*>$": "with times that are not integers",
    }
)


def read_spmf(path: str | os.PathLike[str], *, encoding: str | None = None) -> pd.DataFrame:
    """Read a sequence database in SPMF's format.

    Each line is a group, such as ``1 2 -1 3 -1 -2``, in which -1 ends an event and -2 ends the line. In a
    file without any -1, each item is an event.

    Parameters
    ----------
    path : str or path-like
        The file, which may be compressed (.gz, .bz2 or .zst), or "-" for standard input.
    encoding : str, optional
        The encoding of the file. The default is UTF-8.

    Returns
    -------
    pandas.DataFrame
        One row per item, with the columns `sid`, `eid` and `item`. `sid` numbers the groups from 1. `eid`
        numbers the events of a group from 1, or is their time if each event starts with one, as in ``<5>``.
        Lines such as ``@ITEM=1=bread`` add the column `name`, for ``mine(names="name")``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import seqframe
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "example.spmf")
    ...     _ = path.write_text("7 8 -1 9 -1 -2\\n7 -1 -2\\n")
    ...     print(seqframe.read_spmf(path))
       sid  eid  item
    0    1    1     7
    1    1    1     8
    2    1    2     9
    3    2    1     7
    """
    tokens = _tokenize_lines(path, _split_lines(str(read_text(path, encoding), "utf-8")), r"^[^#%@]", None)
    texts = tokens.texts
    positions = tokens.positions
    encoded = texts.dictionary_encode()

    def match_tokens(regex: str) -> np.ndarray:
        """Return a mask of the tokens that match `regex`, testing each distinct token once."""
        matches = np.asarray(pc.match_substring_regex(encoded.dictionary, regex))
        return matches.take(encoded.indices) if matches.any() else np.zeros(len(texts), bool)

    for regex, dialect in _UNSUPPORTED_DIALECTS.items():
        tokens.reject_tokens(
            match_tokens(regex), f"It is in SPMF's dialect {dialect}. Keep only items, <times>, -1 and -2."
        )
    ends_event = match_tokens("^-1$")
    ends_group = match_tokens("^-2$")
    is_time = match_tokens(r"^<-?\d{1,18}>$")
    is_item = ~(ends_event | ends_group | is_time)
    ends_line = np.append(positions[1:] == 0, True)
    tokens.reject_tokens(
        (ends_group & ~ends_line) | (ends_line & is_item & ~is_item.all()),
        "In SPMF's format, -1 follows each event and -2 ends each line.",
    )
    events = np.cumsum(ends_event) - ends_event
    event_ids = events - events[np.arange(len(texts)) - positions] + 1 if ends_event.any() else positions + 1
    if is_time.any():
        starts_event = (positions == 0) | np.roll(ends_event, 1)
        tokens.reject_tokens(
            (starts_event & is_item) | (is_time & ~starts_event),
            "Either every event starts with one time, such as <5>, or none does.",
        )
        times = pc.utf8_trim(texts.filter(is_time), "<>").cast(pa.int64()).to_numpy()
        event_ids = times[np.cumsum(is_time) - 1]
        tokens.reject_tokens(
            is_time & (positions > 0) & (event_ids <= np.roll(event_ids, 1)),
            "Two events are tied in time, or out of order. Merge them, or make the times increase.",
        )

    items = texts.filter(is_item)
    columns = {
        "sid": np.cumsum(positions == 0)[is_item],
        "eid": event_ids[is_item],
        "item": try_cast_integers(items),
    }
    definitions = pc.extract_regex(tokens.lines, r"^@ITEM=(?P<item>[^=]+)=(?P<name>.*)").drop_null()
    if len(definitions):
        columns["name"] = definitions.field("name").take(pc.index_in(items, definitions.field("item")))
    return pa.table(columns).to_pandas()


def read_baskets(
    path: str | os.PathLike[str],
    *,
    sizes: bool | None = None,
    sep: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a file in the basket format of cSPADE and arulesSequences.

    Each line is an event, such as ``1 10 2 bread "rye flour"``: its group, its time, its number of items,
    and the items.

    Parameters
    ----------
    path : str or path-like
        The file, which may be compressed (.gz, .bz2 or .zst), or "-" for standard input.
    sizes : bool, optional
        Whether each line has its number of items. By default it is detected; pass False if there is no such
        number and the items are integers.
    sep : str, optional
        The separator. The default is a comma or semicolon if one follows the first group id, and otherwise
        whitespace and commas.
    encoding : str, optional
        The encoding of the file. The default is UTF-8.

    Returns
    -------
    pandas.DataFrame
        One row per item, with the columns `sid` (the group), `eid` (the time) and `item`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import seqframe
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "example.baskets")
    ...     _ = path.write_text('1 10 2 bread "rye flour"\\n1 15 1 jam\\n')
    ...     print(seqframe.read_baskets(path))
       sid  eid       item
    0    1   10      bread
    1    1   10  rye flour
    2    1   15        jam
    """
    lines = _split_lines(_normalize_separators(str(read_text(path, encoding), "utf-8"), sep))
    tokens = _tokenize_lines(path, lines, r"[^\x00]", _SEPARATOR)
    texts = tokens.texts
    line_starts = np.flatnonzero(tokens.positions == 0)
    token_counts = np.diff(line_starts, append=len(texts))
    tokens.reject_tokens(
        np.repeat(token_counts < 2, token_counts), "A line must start with a group and a time."
    )
    tokens.reject_tokens(
        np.asarray(pc.starts_with(texts, '"')) & (pc.count_substring(texts, '"').to_numpy() == 1),
        "Close its quote.",
    )
    third_tokens = texts.take(np.minimum(line_starts + 2, len(texts) - 1))
    has_size = np.asarray(pc.equal(third_tokens, pa.array(token_counts - 3).cast(texts.type)))
    if sizes is None:
        sizes = bool(has_size.any() or pc.all(pc.ascii_is_decimal(third_tokens)).as_py())
    tokens.reject_tokens(
        np.repeat(~has_size & sizes, token_counts),
        "The third value must be the number of items. If there is none, pass sizes=False. "
        "If items contain commas, pass sep=' '.",
    )
    first_item_position = 3 if sizes else 2
    events = np.repeat(np.arange(len(line_starts)), token_counts - first_item_position)
    times = texts.take(line_starts + 1)
    columns = {
        "sid": try_cast_integers(texts.take(line_starts)).take(events),
        "eid": (times if resemble_digit_dates(times) else try_cast_integers(times)).take(events),
        "item": try_cast_integers(texts.filter(tokens.positions >= first_item_position)),
    }
    return pa.table(columns).to_pandas()


read_spmf.__module__ = read_baskets.__module__ = "seqframe"  # the name in pickles


def _normalize_separators(text: str, sep: str | None) -> str:
    """Return the basket file `text` unquoted, with each separator outside quotes replaced by `_SEPARATOR`."""
    sep = sep or re.match(r"\s*[^\s,;]*([,;]?)", text)[1]  # type: ignore[index]
    separators = [sep] if sep else [" ", "\t", ","]
    # The segments alternate between unquoted and quoted text.
    segments = re.split(rf'"(?<![^\s{re.escape("".join(separators))}]")((?:\\"|""|[^"\r\n])*)"', text)
    segments[1::2] = [re.sub(r'["\\]"', '"', segment) for segment in segments[1::2]]
    for separator in separators:
        segments[::2] = [segment.replace(separator, _SEPARATOR) for segment in segments[::2]]
    return "".join(segments)


class _Tokens(NamedTuple):
    """The tokens of the data lines of a file."""

    path: str | os.PathLike[str]
    lines: pa.Array  # all lines of the file
    texts: pa.Array  # per token
    line_indices: np.ndarray  # per token, in `lines`
    positions: np.ndarray  # per token, within its line

    def reject_tokens(self, is_invalid: np.ndarray, remedy: str) -> None:
        """Raise ValueError with the line of the first token for which `is_invalid` is true, if any."""
        for index in self.line_indices[is_invalid][:1]:
            excerpt = self.lines[index].as_py()[:60].replace(_SEPARATOR, " ")
            raise ValueError(f"{self.path}, line {index + 1}: cannot read {excerpt!r}. {remedy}")


def _split_lines(text: str) -> pa.Array:
    """Return the stripped lines of `text`, whatever its line endings."""
    content = pa.array([text.replace("\r\n", "\n").replace("\r", "\n")], pa.large_string())
    return pc.utf8_trim_whitespace(pc.split_pattern(content, "\n").values)


def _tokenize_lines(
    path: str | os.PathLike[str], lines: pa.Array, data_line_regex: str, separator: str | None
) -> _Tokens:
    """Split the `lines` that match `data_line_regex` at `separator`, or at whitespace if it is None."""
    data_indices = np.flatnonzero(np.asarray(pc.match_substring_regex(lines, data_line_regex)))
    data_lines = lines.take(data_indices)
    token_lists = (
        pc.split_pattern(data_lines, separator) if separator else pc.ascii_split_whitespace(data_lines)
    )
    texts = pc.utf8_trim_whitespace(token_lists.flatten()) if separator else token_lists.flatten()
    is_nonempty = np.asarray(pc.not_equal(texts, ""))
    line_indices = data_indices[pc.list_parent_indices(token_lists).to_numpy()][is_nonempty]
    if not len(line_indices):
        raise ValueError(f"{path} contains no data.")
    line_starts = np.flatnonzero(np.diff(line_indices, prepend=-1))
    token_counts = np.diff(line_starts, append=len(line_indices))
    positions = np.arange(len(line_indices)) - np.repeat(line_starts, token_counts)
    return _Tokens(path, lines, texts.filter(is_nonempty), line_indices, positions)

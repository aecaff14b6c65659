"""The bit-parallel check of quotes, compared with a regular expression."""

import re

import numpy as np

from seqframe._io.csv_quoting import _has_strict_quotes, _is_well_quoted


def test_strict_quotes_equal_regex():
    rng = np.random.default_rng(0)
    cell = rb'("([^"\r\n]|"")*"|[^",\r\n]*)'
    cells = [b"", b"abc", b'""', b'"a,b"', b'"a ""b"""', b'"' + b"x" * 70 + b'"']
    results = []
    for _ in range(2_000):
        data = bytearray(b",".join(cells[k] for k in rng.integers(0, len(cells), rng.integers(1, 15))))
        for index in rng.integers(0, len(data) + 1, rng.integers(0, 3)):
            data.insert(index, rng.choice([*b'"\n\r, x']))
        is_strict = _has_strict_quotes(np.frombuffer(data, np.uint8), ",")
        assert is_strict == bool(re.fullmatch(rb"%s([,\r\n]%s)*" % (cell, cell), data)), data
        assert not is_strict or _is_well_quoted(bytes(data), ",", 0, len(data), r"\r\n")
        results.append(is_strict)
    assert 0.2 < np.mean(results) < 0.8

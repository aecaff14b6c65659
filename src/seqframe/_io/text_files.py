"""Reading plain or compressed text files, and lossless conversion of their tokens to integers."""

import codecs
import io
import lzma
import os
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.compute as pc

_ARROW_CODECS = frozendict({".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"})
_COMPRESSION_SUFFIXES = (*_ARROW_CODECS, ".xz", ".zip")


def get_content_suffix(path: Path) -> str:
    """Return the lowercase suffix of the file at `path` once it is decompressed: ".csv" for log.csv.gz."""
    if path.suffix.lower() == ".zip":
        with _report_archive_errors(path), ZipFile(path) as archive:
            return (Path(_find_archive_member(archive, path)).suffix or Path(path.stem).suffix).lower()
    return Path(path.stem if path.suffix.lower() in _COMPRESSION_SUFFIXES else path).suffix.lower()


@contextmanager
def open_decompressed(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield the decompressed content of the file at `path`, or standard input if `path` is "-".

    Raise ValueError on exit if the file has become shorter.
    """
    if path == "-":
        yield sys.stdin.buffer
        return
    suffix = Path(path).suffix.lower()
    with ExitStack() as stack:
        stream: Any = stack.enter_context(Path(path).expanduser().open("rb"))
        descriptor = stream.fileno()
        initial_status = os.fstat(descriptor)
        is_regular_file = stream.seekable()
        stack.enter_context(_report_archive_errors(path))
        if suffix == ".zip":
            archive = stack.enter_context(ZipFile(stream))
            stream = stack.enter_context(archive.open(_find_archive_member(archive, path)))
        elif suffix == ".xz":
            stream = stack.enter_context(lzma.open(stream))
        elif suffix in _ARROW_CODECS:
            stream = io.BufferedReader(pa.input_stream(stream, _ARROW_CODECS[suffix]))
        yield stream
        if is_regular_file and os.fstat(descriptor).st_size < initial_status.st_size:
            raise ValueError(f"{path} was truncated while it was read. Read it again once it is complete.")


@contextmanager
def _report_archive_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    """Convert the exceptions for a damaged, encrypted or unsupported archive at `path` to ValueError."""
    try:
        yield
    except (BadZipFile, EOFError, RuntimeError, lzma.LZMAError, zlib.error) as error:
        if Path(path).suffix.lower() not in _COMPRESSION_SUFFIXES:
            raise
        raise ValueError(f"Cannot decompress {path} ({error}). Extract it, and pass that file.") from None


def _find_archive_member(archive: ZipFile, path: str | os.PathLike[str]) -> str:
    """Return the name of the only file in `archive`, apart from hidden ones such as macOS adds."""
    files = [member.filename for member in archive.infolist() if not member.is_dir()]
    names = [name for name in files if not Path(name).name.startswith(".")]
    if len(names) != 1:
        raise ValueError(
            f"{path} must contain one file, but has {len(names):,}: {names[:5]}. Extract it, and pass the "
            "file to read or, for Parquet and JSON Lines, the directory."
        )
    if Path(names[0]).suffix.lower() in _COMPRESSION_SUFFIXES:
        raise ValueError(f"{path} contains the compressed file {names[0]!r}. Extract it, and pass that file.")
    return names[0]


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return the decompressed content of the file at `path`, or standard input if `path` is "-".

    The file is not memory-mapped, because truncating it would then end the process with SIGBUS.
    """
    with open_decompressed(path) as stream:
        return stream.read()


def read_text(path: str | os.PathLike[str], encoding: str | None) -> bytes:
    """Return the file at `path`, transcoded from `encoding`, as valid UTF-8 without a byte order mark."""
    return _convert_to_utf8(read_bytes(path), path, encoding)


def read_line_blocks(path: str, encoding: str | None, block_size: int) -> Generator[bytes]:
    """Yield the content that `read_text` returns in blocks of whole lines, of about `block_size` bytes."""
    with io.BytesIO(read_text(path, encoding)) if encoding else open_decompressed(path) as stream:
        while block := stream.read(block_size):
            yield _convert_to_utf8(block + stream.readline(), path, None)


def _convert_to_utf8(data: bytes, path: str | os.PathLike[str], encoding: str | None) -> bytes:
    """Return `data`, which was read from `path`, as valid UTF-8 without a byte order mark."""
    try:
        data = data.decode(encoding).encode() if encoding else data
        as_string_array(data, 0, len(data)).validate(full=True)
        if b"\0" in data[:4]:  # UTF-16 without a byte order mark can be valid UTF-8 too
            raise UnicodeError
    except UnicodeError, LookupError, pa.ArrowInvalid:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, such as cp1252 or utf-16, "
            "with seqframe.Source(path, encoding='cp1252'), or its format if it is a binary file."
        ) from None
    return data.removeprefix(codecs.BOM_UTF8)


def as_string_array(data: bytes, start: int, stop: int) -> pa.Array:
    """Return an Arrow array whose only string is `data[start:stop]`, without a copy."""
    return pa.LargeStringArray.from_buffers(1, pa.array([start, stop]).buffers()[1], pa.py_buffer(data))


def try_cast_integers(texts: pa.Array) -> pa.Array:
    """Return `texts` as int64 if all are canonical integers (unlike "007" or "+7"), or else unchanged."""
    with suppress(pa.ArrowInvalid):
        texts[:100].cast(pa.int64())  # fail early: Arrow is slow to fail on a long array
        signed_or_padded = texts.filter(pc.less(texts, "1"))
        if pc.all(pc.match_substring_regex(signed_or_padded, r"^(0|-[1-9]\d*)$"), min_count=0).as_py():
            return texts.cast(pa.int64())
    return texts

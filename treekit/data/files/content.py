"""Read and decompress a file, and decode its bytes as text."""

import gzip
import io
import math
import re
import sys
from pathlib import Path
from typing import BinaryIO

from treekit.data.files.options import ENCODING_OPTION, emit_warning
from treekit.errors import DataError

MAX_BYTES = 2 << 30
MAX_CELLS = 500_000_000
_CHUNK_SIZE = 1 << 20
# Above this size, the decompressed size of a gzip file is checked before more of it is buffered.
_MAX_UNCHECKED_BYTES = 128 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NON_ASCII_WORD = re.compile(r"\w{0,15}[^\0-\x7f]\w{0,15}")


def check_size(n_bytes: int = 0, n_cells: int = 0) -> None:
    hint = "Use a subset of it, or load it yourself and pass the table to fit."
    if n_bytes > MAX_BYTES:
        raise DataError(f"The uncompressed size exceeds the limit of {MAX_BYTES / 2**30:g} GiB. {hint}")
    if n_cells > MAX_CELLS:
        raise DataError(f"The table exceeds the limit of {MAX_CELLS:,} cells. {hint}")


def read_bytes(file: Path | None) -> bytes:
    """Return the decompressed content of a file, or of standard input for None."""
    if file is None:
        data = _read_stream(sys.stdin.buffer)
    else:
        check_size(file.stat().st_size)
        with file.open("rb") as stream:
            data = _read_stream(stream)
    return _decompress_gzip(data) if data.startswith(b"\x1f\x8b") else data


def _read_stream(stream: io.BufferedIOBase | BinaryIO, stop_size: float = math.inf) -> bytes:
    buffer = io.BytesIO()
    while buffer.tell() <= stop_size and (chunk := stream.read(_CHUNK_SIZE)):
        check_size(buffer.tell() + len(chunk))
        buffer.write(chunk)
    return buffer.getvalue()


def _decompress_gzip(compressed: bytes) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(compressed)) as stream:
        data = _read_stream(stream, _MAX_UNCHECKED_BYTES)
        if len(data) <= _MAX_UNCHECKED_BYTES:
            return data
        # The trailer gives the size without decompression, but only for the last member and modulo 4 GiB.
        check_size(int.from_bytes(compressed[-4:], "little"))
        while stream.read(_CHUNK_SIZE):
            check_size(stream.tell())
        stream.seek(len(data))
        return data + _read_stream(stream)


def decode_text(data: bytes, encoding: str | None) -> str:
    """Return the text without byte-order marks, and with every line end as a line feed."""
    try:
        text = data.decode(encoding) if encoding else _decode_detected(data)
    except UnicodeError as error:
        raise DataError(f"The file is not text in {encoding}: {error}. Pass another {ENCODING_OPTION}.") from error
    if "\0" in text:
        raise DataError(
            f"The file is not text in {encoding or 'UTF-8, UTF-16 or cp1252'}, or it holds a NUL character. "
            f"Pass {ENCODING_OPTION}, or save it as CSV in UTF-8, as xlsx or as Parquet."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    # Concatenated files have a byte-order mark each.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _decode_detected(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Tables are not prose, so ignore the detector's scores and use the first of `_ENCODINGS` that decodes.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise DataError(
            f"The file is not text in UTF-8, UTF-16 or cp1252. Pass {ENCODING_OPTION}, such as 'cp1251' or 'gbk'."
        )
    text = str(match)
    if match.encoding == "cp1252" and "\0" not in text and (example := _NON_ASCII_WORD.search(text)):
        emit_warning(
            f"The file is not Unicode, and was read as cp1252, which gives {example[0]!r}. "
            f"Pass {ENCODING_OPTION} to confirm that, or to name another, such as 'cp1251' or 'gbk'."
        )
    return text

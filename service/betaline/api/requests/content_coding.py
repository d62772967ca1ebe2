"""Undo a request's Content-Encoding as its body arrives, and read the charset of its Content-Type."""

import asyncio
import codecs
import zlib
from collections.abc import AsyncGenerator

from python_multipart.multipart import parse_options_header

from betaline.errors import MalformedBodyError, UnsupportedMediaError, quoted

_INFLATED = {"gzip", "x-gzip", "deflate"}
_UNSUPPORTED = {"br", "zstd", "compress", "x-compress", "bzip2", "xz", "lz4", "snappy"}
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_PIECE = 2**18
# Many clients say these of any file. The reader tries UTF-8 first anyway.
_UNINFORMATIVE_CHARSETS = {"", "utf-8", "utf8", "us-ascii", "ascii", "binary", "unknown-8bit"}


def is_compressed(content_encoding: str) -> bool:
    """A word that names no compression, as in the common mistake `Content-Encoding: UTF-8`, is ignored."""
    words = (word.strip() for word in content_encoding.lower().split(","))
    codings = [word for word in words if word in _INFLATED or word in _UNSUPPORTED]
    if len(codings) > 1 or _UNSUPPORTED.intersection(codings):
        detail = f"The Content-Encoding {quoted(content_encoding)} cannot be read. Send gzip, deflate or none."
        raise UnsupportedMediaError("unsupported_encoding", detail)
    return bool(codings)


async def inflated(chunks: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    """In small pieces, so that the caller can stop at its limit, and other requests get their turns."""
    inflater = None
    try:
        async for packed in chunks:
            while packed:
                if inflater is None or inflater.eof:  # gzip may have several members
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                yield inflater.decompress(packed, _PIECE)
                packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                await asyncio.sleep(0)
    except zlib.error as error:
        raise MalformedBodyError("malformed_body", f"The body is not as its Content-Encoding says: {error}.") from error
    if inflater is not None and not inflater.eof:
        raise MalformedBodyError("malformed_body", "The body is not as its Content-Encoding says: it is cut short.")


def declared_charset(content_type: str) -> str | None:
    """Python's name for the declared charset, or None if the header says nothing of use."""
    if ";" not in content_type:
        return None
    label = parse_options_header(content_type.lower())[1].get(b"charset", b"").decode("latin-1")
    if label in _UNINFORMATIVE_CHARSETS:
        return None
    try:
        "a".encode(label)  # refuses codecs that are not for text, such as zlib
        name = codecs.lookup(label).name
    except (LookupError, ValueError):
        name = None
    if name in (None, "idna", "punycode", "unicode-escape", "raw-unicode-escape"):
        raise UnsupportedMediaError("unsupported_charset", f"The charset {quoted(label)} is unknown. Send UTF-8.")
    return "cp1252" if name == "iso8859-1" else name  # as browsers read it: the same letters, and the euro sign

"""How ids are spelt and looked up, the same in the input and in a request."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

WHOLE_NUMBER = r"^([0-9]+)(?:\.0)?$"  # pandas writes 17850.0 where a column has a blank

_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_SPACES = dict.fromkeys(map(ord, "\u00a0\u2007\u202f\u3000"), " ")
_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_PLAINER = _INVISIBLE | _SPACES | _FULL_WIDTH


def tidy(text: str) -> str:
    """Text trimmed and composed (NFC), with plain spaces and widths, and no invisible marks."""
    return unicodedata.normalize("NFC", text.translate(_PLAINER)).strip()


def customer_spellings(customer: str) -> list[str]:
    """The customer's id as given, then the other ways in which training may have spelt it."""
    tidied = tidy(customer) or customer
    spelt = [customer, tidied]
    if number := re.match(WHOLE_NUMBER, tidied):
        spelt += [number[1], f"{number[1]}.0"]
    return list(dict.fromkeys(spelt))


def places(values: pa.Array | pa.ChunkedArray, among: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """The int32 place of each value among distinct others, or -1.

    Of an encoded column only the dictionary is looked up.
    """
    if pa.types.is_dictionary(values.type):
        encoded = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        found = pc.index_in(encoded.dictionary, among).take(encoded.indices)
    else:
        found = pc.index_in(values, among)
    return np.array(found.fill_null(-1), np.int32)

"""One spelling for text that looks the same, so that it falls in one equivalence class and matches one id."""

import re
import unicodedata

INVISIBLE = {"\ufeff": "", "\0": "", "\u200b": "", "\xa0": " ", "\u202f": " "}
FULL_WIDTH = re.compile("[\uff0e\uff10-\uff19\uff21-\uff3a\uff41-\uff5a]+")  # digits, letters and the point


def normalised(text: str) -> str:
    """The text in Unicode's composed form, with plain spaces, digits and letters, and nothing invisible."""
    for character, plain in INVISIBLE.items():
        text = text.replace(character, plain)
    return unicodedata.normalize("NFC", FULL_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text))


def normalised_cell(text: str) -> str:
    """A cell, normalised and without spaces at either end."""
    return (text if text.isascii() else normalised(text)).strip()

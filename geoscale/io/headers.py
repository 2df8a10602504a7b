"""The line of a text table that names its columns. One that is not understood is an error."""

import re
from typing import NamedTuple

from geoscale.errors import InputError
from geoscale.io.lines import SEPARATORS, fields_of

_UNIT = re.compile(r"[(\[]([^)\]]*)[)\]]|[_ /]([µuμmck]?m|ft|in|deg|rad)$")
#: Words that are a column's name wherever they stand, and so show that a comment is a header.
_COLUMN_WORDS = {"id", "lat", "latitude", "lon", "long", "longitude", "range", "azimuth", "time"}


class Vocabulary(NamedTuple):
    """What a kind of table may call its columns."""

    aliases: dict[str, str]  #: our name for each title, in lower case without punctuation or unit
    needs: list[set[str]]  #: a header must have all the names of one of these


class Header(NamedTuple):
    titles: list[str]  #: as the file has them
    names: dict[int, str]  #: our name for each column that is known


def unit_of(title: str) -> str | None:
    found = _UNIT.search(title.lower())
    return found and (found[1] or found[2])


def understood(line: str, separator: str, vocabulary: Vocabulary) -> Header | None:
    """The header that a line is, if it names all that is needed."""
    for mark in (separator, *SEPARATORS):
        titles = titles_of(line, mark)
        keys = list(map(_key, titles))
        # Beside a z, a height is just another field.
        exact = {key for key in keys if vocabulary.aliases.get(key) == key}
        names = {
            index: name
            for index, key in enumerate(keys)
            if (name := vocabulary.aliases.get(key)) and (key == name or name not in exact)
        }
        if any(needed <= set(names.values()) for needed in vocabulary.needs):
            return Header(titles, names)
    return None


def find_header(
    preamble: list[str], separator: str, width: int, vocabulary: Vocabulary
) -> Header | None:
    """The last line that is understood, or None if all the lines are titles and comments."""
    for line in reversed(preamble):
        if (header := understood(line, separator, vocabulary)) is None:
            continue
        spare = len(header.titles) - width
        if (
            max(header.names, default=0) >= width
            or spare < -1
            or (spare > 0 and separator == " ")
            or len(set(header.names.values())) < len(header.names)
        ):
            raise InputError(f"its header {line.strip()[:80]!r} does not match its {width} columns")
        return header
    for line in reversed(preamble):
        if _names_columns(line, separator, width, vocabulary):
            raise not_understood(titles_of(line, separator), vocabulary)
    return None


def not_understood(titles: list[str], vocabulary: Vocabulary) -> InputError:
    wanted = " or ".join(", ".join(sorted(needed)) for needed in vocabulary.needs)
    return InputError(
        f"its header has the columns {', '.join(map(repr, titles))[:200]}, which are not "
        f"understood; it must name {wanted}. If that line is a title, delete it"
    )


def _names_columns(line: str, separator: str, width: int, vocabulary: Vocabulary) -> bool:
    """Whether a line has a title for each column, or is mostly the names of columns."""
    titles = list(filter(None, titles_of(line, separator)))
    known = sum(_key(title) in {*vocabulary.aliases, *_COLUMN_WORDS} for title in titles)
    if known >= 2 and 2 * known >= len(titles):
        return True
    if separator != " ":
        return len(titles) >= max(width - 1, 3)
    is_comment = line.lstrip().startswith(("#", "//", "%"))
    is_prose = is_comment or any(title[0].isdigit() for title in titles)
    return len(titles) == width and (known > 0 or not is_prose)


def titles_of(line: str, separator: str) -> list[str]:
    bare = line.lstrip("#/% ")
    if separator == " ":
        # A unit stays with its name, and "columns:" is none.
        bare = re.sub(r"\s*[(\[][^)\]]*[)\]]", lambda unit: "".join(unit[0].split()), bare)
        bare = re.sub(r"^[\w ]+:\s", "", bare)
    return [field.strip() for field in fields_of(bare, separator)]


def _key(title: str) -> str:
    return re.sub(r"[^a-z0-9θφ]", "", _UNIT.sub("", title.lower()))

"""Whether a first row names columns. If it does not, it is a student's, and no message may show it."""

import re
from collections.abc import Sequence

from campusgate.warehouse import sql

ROWS_SEEN = 2000
# Without their punctuation: names that columns have, and that no cell holds as its value.
HEADINGS = re.compile(
    r"(student|user|learner|person|banner|moodle|canvas|sis|sisuser|course|term|event)(id|guid|number|code)|idstudent"
    r"|(first|last|full|user|sur|event)?name|gender|sex|race|ethnicity|age|gpa|emplid|pidm|timestamp|timecreated"
    r"|mcid|sourcedid|propertyname|prerequisites?"
)
# A cell might hold one of these, but hardly two cells of one row.
PLAIN_WORDS = {"id", "course", "term", "grade", "subject", "title", "credits", "score", "time", "date", "email"}
NO_NUMBER = re.compile(r"\W*|.|n\W?a|nan|null|none|unknown|missing|absent|column \d+", re.IGNORECASE)


def letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def may_show(names: Sequence[str]) -> bool:
    words = set(map(letters, names))
    return not _like_values(names) and (any(map(HEADINGS.fullmatch, words)) or len(words & PLAIN_WORDS) > 1)


def is_header(connection: sql.Connection, relation: str, names: Sequence[str]) -> bool:
    """Unfamiliar names count if one stands over numbers, and none comes again in its own column."""
    if may_show(names) or _like_values(names):
        return may_show(names)
    rows = connection.execute(f"SELECT {sql.names(names)} FROM {relation} LIMIT {ROWS_SEEN}").fetchall()
    columns = {name: {row[at] for row in rows} - {None} for at, name in enumerate(names)}
    return not any(name in cells for name, cells in columns.items()) and any(
        2 * _numbers(list(cells)) > len(cells) for name, cells in columns.items() if not NO_NUMBER.fullmatch(name)
    )


def _numbers(cells: Sequence[str]) -> int:
    return sum(bool(re.fullmatch(r"[-\d.,/: ]+", cell)) for cell in cells)


def _like_values(names: Sequence[str]) -> bool:
    return 2 * _numbers(names) >= len(names) or any(re.fullmatch(r"[A-Za-z]{0,4}\d{5,}|\S+@\S+", n) for n in names)

"""Numbers with a decimal comma, separated thousands or a needless point, respelled as plain ones."""

import re

from campusgate.errors import BadInput
from campusgate.sources.files.export import Export
from campusgate.sources.files.headers import letters, may_show
from campusgate.warehouse import sql

ROWS_SEEN = 20_000
SPELLINGS = {
    "point": r"[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+|[1-9]\d{0,2}( \d{3})+)(\.\d+)?([eE][-+]?\d+)?( ?%)?",
    "comma": r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+|[1-9]\d{0,2}( \d{3})+)(,\d+)?([eE][-+]?\d+)?( ?%)?",
}
RESPELLED = {
    "point": "replace(replace({}, ' ', ''), ',', '')",
    "comma": "replace(replace(replace({}, ' ', ''), '.', ''), ',', '.')",
}
AS_FLOAT = re.compile(r'\d\.0[\s,;|"]')
ID_HEADER = re.compile(r"id\w*|\w*id")


def with_whole_ids(export: Export) -> Export:
    """A data frame holds ids with gaps as floats, and saves 41 as `41.0`, which would match no other file's 41."""
    ids = [sql.name(name) for name in export.columns if ID_HEADER.fullmatch(letters(name))]
    cells = [f"regexp_replace({cell}, '^(-?\\d+)\\.0$', '\\1') AS {cell}" for cell in ids]
    return export.replacing(cells)


def with_plain_numbers(
    connection: sql.Connection, export: Export, decimal: str | None, *, whole: bool, regional: bool
) -> Export:
    """A column of numbers settles its own decimal mark, or else the file's other columns do.

    Only in a `regional` file, one with other separators than commas, can they make 3.250 a number of thousands.
    """
    fits = {mark: f"regexp_full_match(cell, '{pattern}')" for mark, pattern in SPELLINGS.items()}
    found = connection.execute(f"""
        SELECT name, bool_or(comma AND NOT point), bool_or(point AND NOT comma),
               bool_or((point OR comma) AND contains(cell, ','))
        FROM (
            SELECT *, {fits["point"]} AS point, {fits["comma"]} AS comma
            FROM (FROM {export.relation} {"" if whole else f"LIMIT {ROWS_SEEN}"})
            UNPIVOT (cell FOR name IN (COLUMNS(*))) WHERE regexp_matches(cell, '\\d')
        )
        GROUP BY name HAVING avg((point OR comma)::INTEGER) >= 0.8
            AND bool_or((point OR comma) AND regexp_matches(cell, '[,. ]'))""").fetchall()
    evidence = {name: _marks(comma, point) for name, comma, point, _ in found}
    of_file = set().union(*evidence.values())
    respelled = []
    for name, _, _, has_commas in found:
        marks = {decimal} if decimal else evidence[name] or (of_file if has_commas or regional else set())
        if has_commas and len(marks) != 1:
            column = repr(name) if may_show(export.columns) else export.columns.index(name) + 1
            raise BadInput(
                f"{export.path}, column {column}: its commas could mark decimals or thousands. Save the numbers "
                "without thousands separators, or give the source `decimal: comma` or `decimal: point`."
            )
        if has_commas or marks == {"comma"}:
            mark, cell = min(marks), sql.name(name)
            test = f"regexp_full_match({cell}, '{SPELLINGS[mark]}')"
            respelled.append(f"CASE WHEN {test} THEN {RESPELLED[mark].format(cell)} ELSE {cell} END AS {cell}")
    return export.replacing(respelled)


def _marks(comma: bool, point: bool) -> set[str]:
    return {mark for mark, shown in (("comma", comma), ("point", point)) if shown}

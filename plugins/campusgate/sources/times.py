"""Dates and times, in whatever spelling a file has, as the wall-clock time of the source's zone."""

import re

from campusgate.config import Source
from campusgate.errors import BadInput
from campusgate.sources.reader import Export
from campusgate.warehouse import sql

ROWS_SEEN = 4000
NUMERIC_DATE = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)\b"
NAMED_DATES = [
    *("%d-%b-%y", "%d-%b-%Y", "%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
    *("%A, %d %B %Y", "%A, %B %d, %Y", "%a, %d %b %Y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y%m%d"),
]
CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p", "%H.%M", "%H.%M.%S"]
ORDERS = {"dmy": ("%d", "%m", "{}"), "mdy": ("%m", "%d", "{}"), "ymd": ("{}", "%m", "%d")}


def from_iso(value: str, zone: str | None) -> str:
    """A time with an offset is moved into the zone. One without is taken to be in it already."""
    plain = f"try_cast({value} AS TIMESTAMP)"
    with_offset = f"make_timestamp(epoch_us(try_cast({value} AS TIMESTAMPTZ)))"
    return f"""CASE
        WHEN ends_with({value}, 'Z') THEN {_local(plain, zone)}
        WHEN strlen({value}) > 19 AND regexp_matches({value}, ':[\\d.]+ ?([-+][\\d:]+|[A-Z]{{3,}})$')
            THEN {_local(with_offset, zone)}
        ELSE {plain} END"""


def from_unix(value: str, zone: str | None) -> str:
    """Seconds or milliseconds since 1970."""
    number = f"try_cast({value} AS BIGINT)"
    milliseconds = f"{number} * CASE WHEN strlen({value}) <= 10 OR {number} < 1e11 THEN 1000 ELSE 1 END"
    return _local(f"try(epoch_ms({milliseconds}))", zone)


def parser(connection: sql.Connection, export: Export, column: str, value: str, source: Source) -> str:
    """SQL that reads `value`, which holds the text of the export's `column`."""
    texts = f"SELECT {column} AS text FROM {export.relation} AS export WHERE text IS NOT NULL"
    first = f"SELECT DISTINCT text FROM ({texts} LIMIT {ROWS_SEEN})"
    sample = [text for (text,) in connection.execute(first).fetchall()]
    iso = from_iso(value, source.time_zone)
    others = [text for text in sample if not re.match(r"\d{4}-\d\d-\d\d([T ]\d\d:[-+:.\dZ]+)?$", text)]
    if not others:
        return iso
    if 2 * sum(bool(re.fullmatch(r"(\d{9,10}|\d{12,13})(\.\d+)?", text)) for text in others) > len(sample):
        return from_unix(value, source.time_zone)
    if 2 * sum(bool(re.fullmatch(r"[3-5]\d{4}(\.\d+)?", text)) for text in others) > len(sample):
        # A spreadsheet's count of days, as a date shows once its cell has lost its format.
        return f"try(TIMESTAMP '1899-12-30' + to_seconds(round(86400 * try_cast({value} AS DOUBLE))))"
    dates = list(NAMED_DATES)
    if any(re.match(NUMERIC_DATE, text) for text in others):
        order = source.dates or _order(connection, first, whole=False) or _order(connection, texts, whole=True)
        if order is None or order == "mixed":
            raise BadInput(
                f"{export.path}: its dates, spelled like 03/02/25, do not settle whether day, month or year comes "
                "first. Give the source `dates: dmy`, `dates: mdy` or `dates: ymd`."
            )
        dates[:0] = [mark.join(ORDERS[order]).format(year) for mark in "/.-" for year in ("%y", "%Y")]
    spellings = [
        date + clock for date in dates for clock in ("", *(gap + clock for gap in (" ", ", ") for clock in CLOCKS))
    ]
    return f"coalesce(try_strptime({value}, [{sql.texts(_likeliest_first(spellings, others))}]), {iso})"


def plausible(time: str) -> str:
    """SQL that is false for a sentinel date, or a two-digit year taken whole."""
    return f"{time} BETWEEN TIMESTAMP '1971-01-01' AND TIMESTAMP '2200-01-01'"


def _order(connection: sql.Connection, texts: str, *, whole: bool) -> str | None:
    """The only order in which the dates are dates. A stray date against hundreds is left to the quarantine."""
    parts = f"regexp_extract(text, '{NUMERIC_DATE}', ['a', 'b', 'c'])"
    dmy, mdy, differ, years_first = sql.row(
        connection,
        f"""SELECT count(*) FILTER (a > 12 AND b <= 12), count(*) FILTER (b > 12 AND a <= 12), bool_or(a <> b),
                   count(DISTINCT a) <= 2 AND count(DISTINCT c) > count(DISTINCT a) AND max(c) <= 31
            FROM (SELECT COLUMNS(*)::INTEGER FROM (SELECT unnest({parts}) FROM ({texts})) WHERE a <> '')""",
    )
    if years_first:
        return "mixed"
    if dmy > 100 * mdy or (whole and not differ):
        return "dmy"
    return "mdy" if mdy > 100 * dmy else "mixed" if dmy else None


def _likeliest_first(spellings: list[str], texts: list[str]) -> list[str]:
    """Spellings are tried in turn, so those with the punctuation of the file's dates go first."""
    punctuation = {re.sub(r"\w", "", text) for text in texts}
    return sorted(spellings, key=lambda spelling: re.sub(r"%\w", "", spelling) not in punctuation)


def _local(utc: str, zone: str | None) -> str:
    if zone in {None, "UTC"}:
        return utc
    return f"timezone({sql.text(zone)}, make_timestamptz(epoch_us({utc})))"

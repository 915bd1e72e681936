"""A file, how to read it, and the table that comes of it."""

import glob
from dataclasses import dataclass, replace
from pathlib import Path

from campusgate.errors import BadInput
from campusgate.sources.files import limits
from campusgate.sources.files.headers import is_header, letters, may_show
from campusgate.warehouse import sql


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of a zip archive."""

    path: Path
    member: str = ""

    def __str__(self) -> str:
        return str(self.place)

    @property
    def place(self) -> Path:
        """Its path as messages show it, in which an archive looks like a folder."""
        return self.path / self.member.lstrip("/")

    @property
    def name(self) -> str:
        """Its name, without folders."""
        return self.place.name

    @property
    def stem(self) -> str:
        """Its name in lower case, up to the first dot."""
        return self.name.split(".")[0].casefold()

    @property
    def suffix(self) -> str:
        """Its extension in lower case, not counting `.gz`."""
        return Path(self.name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class ReadOptions:
    """What a spec or a format says about a file. The rest is read off the file."""

    encoding: str | None = None
    decimal: str | None = None  # "point" or "comma"; "none" leaves every cell as it is
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # spellings of an empty cell
    quoted: bool = True
    header: bool = True
    lenient: bool = False  # columns of one name are numbered, and rows below the header are the format's to judge
    totals: bool = False  # a table of counts, in which a row of totals is a row like any other
    numbered: bool = False  # a system's export, whose ids are whole numbers even where a data frame wrote `41.0`
    trailer: str = ""  # the first cell of a last record that may be shorter than the rows, and is the format's to check


@dataclass(frozen=True)
class Export:
    """One file, opened as a table of text that SQL can query."""

    path: Path
    relation: str  # SQL for a FROM clause: trimmed text, NULL where empty, without empty rows
    columns: list[str]
    rejects: str | None = None  # once the relation has been read, the lines that were no rows: line, csv_line, overlong
    broken: str | None = None  # SQL over `export` for a row that could not be parsed, in place of `rejects`
    ordered: bool = True  # the relation keeps the file's order, so a row's place is its number

    def require_header(self, connection: sql.Connection) -> None:
        """For uses that ask for no column by name, and would take a student's values for names."""
        if not is_header(connection, self.relation, self.columns):
            raise BadInput(
                f"{self.path}: its first row may hold values. It must name the columns; if it does, add a column "
                "student_id, or name one of its headers under the source's `columns`."
            )

    def refuse_overlong(self, connection: sql.Connection) -> None:
        """Once the relation has been read, stop at a row that was rejected for its size and not for its shape."""
        if self.rejects and (line := sql.scalar(connection, f"SELECT min(line) FROM {self.rejects} WHERE overlong")):
            raise BadInput(
                f"{self.path}, line {line}: a cell or its row is longer than the limit of "
                f"{limits.LINE_BYTES // limits.MB} MB. Shorten it. If none is that long, a quote is never closed."
            )

    def find(self, *wanted: str) -> str | None:
        """The header that the first of `wanted` means. Failing an exact match, punctuation does not count."""
        by_letters = {letters(column): column for column in reversed(self.columns)}
        found = (sql.find_column(name, self.columns) or by_letters.get(letters(name)) for name in wanted)
        return next(filter(None, found), None)

    def header(self, *wanted: str) -> str:
        """The header that the first of `wanted` means. It is an error if the file has none of them."""
        if found := self.find(*wanted):
            return found
        if not may_show(self.columns):
            raise BadInput(
                f"{self.path}: there is no column {wanted[0]!r}. The first row must name the columns; if it does, "
                "check the spelling."
            )
        return sql.require_column(wanted[0], self.columns, str(self.path))

    def column(self, *wanted: str) -> str:
        """A column of the file as SQL, under the first of these names that it has."""
        return f"export.{sql.name(self.header(*wanted))}"

    def optional(self, *wanted: str) -> str:
        """Like `column`, but NULL if the file has none of these headers."""
        return self.column(*wanted) if self.find(*wanted) else "NULL::VARCHAR"

    def deriving(self, **values: str) -> "Export":
        """The same rows with further values, each computed once and known to SQL as `export.NAME`."""
        added = ", ".join(f"{value} AS {name}" for name, value in values.items())
        return replace(self, relation=f"(SELECT *, {added} FROM {self.relation} AS export)")

    def replacing(self, cells: list[str]) -> "Export":
        """The same rows with some columns respelled. Each of `cells` is SQL of the form `VALUE AS COLUMN`."""
        if not cells:
            return self
        return replace(self, relation=f"(SELECT * REPLACE ({', '.join(cells)}) FROM {self.relation})")


def unreadable(file: object) -> BadInput:
    """The error for a file that cannot be parsed. It quotes nothing of the file."""
    return BadInput(f"{file}: damaged, cut short or not the kind of file that its name says. Export it again.")


def literal(path: Path) -> str:
    """A path for DuckDB's readers, which would take its brackets for a pattern."""
    return sql.text(glob.escape(str(path)))

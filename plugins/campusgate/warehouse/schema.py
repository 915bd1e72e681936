"""The canonical tables. Further columns come along as text attributes."""

from dataclasses import dataclass, field

YES = ("1", "1.0", "true", "t", "yes", "y")
NO = ("0", "0.0", "false", "f", "no", "n")
# How R, Python, SQL and spreadsheets write a missing number. In a column of words, these stay words.
NO_NUMBER = ("na", "nan", "null", "n/a", "#n/a")
UNNAMED = "all"  # the course or term of rows whose export names none


@dataclass(frozen=True)
class TableSchema:
    """The columns that a canonical table is known to have."""

    key: tuple[str, ...]  # text, and present in every row
    optional: dict[str, str] = field(default_factory=dict)  # column: DuckDB type

    @property
    def types(self) -> dict[str, str]:
        """Each column's DuckDB type, with the key first."""
        return dict.fromkeys(self.key, "VARCHAR") | self.optional

    @property
    def empty(self) -> str:
        """SQL for the table with no rows."""
        columns = ", ".join(f'NULL::{kind} AS "{column}"' for column, kind in self.types.items())
        return f"(SELECT {columns} WHERE false)"


TABLES = {
    "students": TableSchema(("student_id",)),
    "enrollments": TableSchema(
        ("student_id", "term", "course"),
        {
            "grade": "VARCHAR",
            "score": "DOUBLE",
            "credits": "DOUBLE",
            "passed": "BOOLEAN",
            "withdrew": "BOOLEAN",
            "grade_points": "DOUBLE",
        },
    ),
    "student_terms": TableSchema(("student_id", "term")),
    "courses": TableSchema(("course",), {"subject": "VARCHAR", "prerequisite": "VARCHAR"}),
    "activity": TableSchema(
        ("student_id", "course", "term"),
        {"time": "TIMESTAMP", "day": "INTEGER", "item": "VARCHAR", "activity_type": "VARCHAR", "count": "INTEGER"},
    ),
    "degrees": TableSchema(("student_id", "term")),  # a student may take two in one term
    "assessments": TableSchema(
        ("student_id", "term", "course", "assessment"),
        {"score": "DOUBLE", "day": "INTEGER"},  # the day of the course on which it was handed in
    ),
}
STUDENT_TABLES = [name for name, table in TABLES.items() if "student_id" in table.key]

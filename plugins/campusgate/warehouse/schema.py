"""The canonical tables. Further columns come along as text attributes."""

from dataclasses import dataclass, field

YES = ("1", "1.0", "true", "t", "yes", "y")
NO = ("0", "0.0", "false", "f", "no", "n")


@dataclass(frozen=True)
class Table:
    key: tuple[str, ...]  # text, and present in every row
    optional: dict[str, str] = field(default_factory=dict)  # column: DuckDB type

    @property
    def types(self) -> dict[str, str]:
        return dict.fromkeys(self.key, "VARCHAR") | self.optional


TABLES = {
    "students": Table(("student_id",)),
    "enrollments": Table(
        ("student_id", "term", "course"),
        {"grade": "VARCHAR", "score": "DOUBLE", "credits": "DOUBLE", "passed": "BOOLEAN", "withdrew": "BOOLEAN"},
    ),
    "student_terms": Table(("student_id", "term")),
    "courses": Table(("course",), {"subject": "VARCHAR", "prerequisite": "VARCHAR"}),
    "activity": Table(
        ("student_id", "course", "term"),
        {"time": "TIMESTAMP", "day": "INTEGER", "item": "VARCHAR", "activity_type": "VARCHAR", "count": "INTEGER"},
    ),
}
STUDENT_TABLES = [name for name, table in TABLES.items() if "student_id" in table.key]

"""What is expected of each canonical table."""

from collections.abc import Iterator
from typing import Any

from great_expectations import expectations as expect

from campusgate.warehouse.schema import TABLES


def suite_for(table: str, rows: dict[str, int]) -> Iterator[Any]:
    """Each description completes "N rows ...". `rows` counts the rows of every table."""
    key = list(TABLES[table].key)
    if table == "activity":
        yield expect.ExpectColumnValuesToBeBetween(column="count", min_value=0, description="have a negative count")
        yield _unexpected("FROM {batch} WHERE day IS NULL AND time IS NULL", "have neither a day nor a time")
    elif len(key) == 1:
        yield expect.ExpectColumnValuesToBeUnique(column=key[0], description=f"share their {key[0]} with another")
    else:
        yield expect.ExpectCompoundColumnsToBeUnique(
            column_list=key, description=f"share their {', '.join(key)} with another"
        )
    if table == "enrollments":
        yield expect.ExpectColumnValuesToBeBetween(column="credits", min_value=0, description="have negative credits")
    if table == "activity" and rows["enrollments"]:
        yield _orphans("enrollments", "name an enrolment that is not in enrollments")
    elif table != "students" and "student_id" in key:
        yield _orphans("students", "name a student who is not in students")


def _orphans(parent: str, description: str) -> Any:
    return _unexpected(f"FROM {{batch}} ANTI JOIN {parent} USING ({', '.join(TABLES[parent].key)})", description)


def _unexpected(rows: str, description: str) -> Any:
    """Selects a constant, so that no value reaches the result."""
    return expect.UnexpectedRowsExpectation(unexpected_rows_query=f"SELECT 1 {rows}", description=description)

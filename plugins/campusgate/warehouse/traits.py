"""Each student's one value of a protected attribute, where several rows give it."""

from collections.abc import Sequence

import pandas as pd

from campusgate.warehouse import selection, sql


def agreed(connection: sql.Connection, relation: str, person: str, column: str) -> pd.DataFrame:
    """For each `person` who has a value of `column`: that `value`, and whether their rows `disagree` on it.

    Nothing says which of two rows is right, so the value is then empty. Case, outer spaces and empty cells are no
    disagreement.
    """
    text = f"{sql.name(column)}::VARCHAR"
    disagree = f"min(lower(trim({text}))) <> max(lower(trim({text})))"
    query = f"""
        SELECT {sql.name(person)} AS student_id, CASE WHEN NOT ({disagree}) THEN min({text}) END AS value,
            {disagree} AS disagree
        FROM {relation} WHERE {text} IS NOT NULL GROUP BY 1"""
    return sql.frame(connection, query).set_index("student_id")


def of_students(connection: sql.Connection, wanted: Sequence[str]) -> dict[str, pd.DataFrame]:
    """What `agreed` finds for those of `wanted` that the snapshot has."""
    places = {name: selection.locate(connection, name, selection.ATTRIBUTE_TABLES) for name in wanted}
    return {name: agreed(connection, place[0], "student_id", place[1]) for name, place in places.items() if place}


def values(connection: sql.Connection, wanted: Sequence[str]) -> pd.DataFrame:
    """Each student's agreed value, as text, of those of `wanted` that the snapshot has, indexed by student_id."""
    return pd.DataFrame({name: found["value"] for name, found in of_students(connection, wanted).items()})

"""Finds outgoing columns that are a protected attribute or an identifier under another name or other labels."""

from collections.abc import Collection, Iterator

import pandas as pd

from campusgate.anonymity.identifying import Identifier, identifying
from campusgate.config.model import fold
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.header_meanings import stands_for
from campusgate.gates.shared.origins import Origin, behind
from campusgate.warehouse import selection, sql
from campusgate.warehouse.association import repeats

FEWEST_VALUES = 20  # with fewer, two columns can sort students alike by chance
NEARLY_ALL = 0.98


class ProtectedColumns:
    """The attributes that may not leave in a case, wherever its exports have them."""

    def __init__(
        self, context: ReleaseContext, origins: list[Origin], *, real_rows: bool, agreed: Collection[str] = ()
    ) -> None:
        """Without `real_rows` the students are invented, and may have any attribute that the spec lists by name.

        An attribute may also leave if one of an agreement's columns, the `agreed`, names it.
        """
        self.context = context
        self.origins = origins
        self.names = [name for name in context.withheld if not any(stands_for(column, name) for column in agreed)]
        if not real_rows:
            self.names = [name for name in self.names if not sql.find_column(name, context.spec.release.listed)]
        with context.connect() as connection:
            self.values = list(self._read(connection))

    def repeated_by(self, name: str, values: pd.Series, students: pd.Series | None) -> str | None:
        """The attribute that an outgoing column repeats, if any. `students` has the id behind each real row."""
        if name in {CODE, "student_id"}:
            return None
        # Under its own name an attribute is in plain sight, and the gate on inference answers for it.
        others = [attribute for attribute in self.names if fold(attribute) != fold(name)]
        own = behind(name, self.origins)
        for attribute in others:
            # The gates cannot measure against an attribute that the spec displaced, so no recoding is trusted.
            displaced = [header for origin in own for header in origin.repeats if self._is_lost(header, origin)]
            read = [header for origin in own for header in origin.headers]
            if any(stands_for(header, attribute) for header in [*read, *displaced]):
                return attribute
        if students is None:
            values, students = self._modelled(name)
        for attribute, original in self.values:
            if attribute in others and repeats(values, original.reindex(students), students):
                return attribute
        return None

    def implied(self, attribute: str, values: pd.Series, students: pd.Series) -> pd.Series:
        """For each label of a column that repeats `attribute`, the value of it that most such students have."""
        labels = pd.Series(values.unique(), index=values.unique())
        for name, original in self.values:
            if name == attribute:
                pairs = pd.DataFrame({"label": values.to_numpy(), "value": original.reindex(students).to_numpy()})
                commonest = pairs.value_counts().index.to_frame().drop_duplicates("label").set_index("label")
                return labels.map(commonest["value"]).fillna(labels)
        return labels

    def _is_lost(self, header: str, origin: Origin) -> bool:
        columns = origin.export.columns
        return not any(header in columns[name].headers for name in columns if sql.find_column(name, self.names))

    def _read(self, connection: sql.Connection) -> Iterator[tuple[str, pd.Series]]:
        """Each attribute by student_id, once for every column that holds it. One table may contradict another."""
        for table in selection.ATTRIBUTE_TABLES:
            for column in sql.columns_of(connection, table):
                headers = [column, *(header for origin in behind(column, self.origins) for header in origin.headers)]
                for attribute in self.names:
                    if any(stands_for(header, attribute) for header in headers):
                        query = f"SELECT student_id, min({sql.name(column)}::VARCHAR) AS value FROM {table} GROUP BY 1"
                        yield attribute, sql.frame(connection, query).set_index("student_id")["value"]

    def _modelled(self, name: str) -> tuple[pd.Series, pd.Series]:
        """The real values and students of the column from which an invented one was learned."""
        with self.context.connect() as connection:
            place = selection.locate(connection, name, selection.ATTRIBUTE_TABLES)
            if place is None:
                return pd.Series([], dtype="str"), pd.Series([], dtype="str")
            table, column = place
            rows = connection.execute(f"SELECT DISTINCT student_id, {sql.name(column)} AS value FROM {table}").df()
        return rows["value"], rows["student_id"]


def relabelled_identifier(context: ReleaseContext, values: pd.Series, students: pd.Series) -> str | None:
    """What identifying column of the exports an outgoing one stands for, value for value, if any."""
    distinct = values.nunique()
    if distinct < FEWEST_VALUES:
        return None
    rows = pd.DataFrame({"student_id": students, "value": values}).dropna().drop_duplicates()
    people = rows["student_id"].nunique()
    if distinct * context.smallest_group <= people:
        return None
    # Measurements also differ from one student to the next, so numbers need a shared value to show a copy.
    if distinct >= NEARLY_ALL * people and _are_measurements(rows["value"]):
        return None
    if _one_to_one(rows["value"], rows["student_id"]):
        return f"{Identifier.STUDENT_IDS} under other labels"
    with context.connect() as connection:
        roster = connection.execute("FROM students").df().drop_duplicates("student_id").set_index("student_id")
    for header, column in roster.items():
        original = rows["student_id"].map(column)
        if _one_to_one(rows["value"], original):
            known = original.dropna().astype("str").unique().tolist()
            if kind := identifying(str(header), known, people, context.smallest_group):
                return f"the {kind} of `{header}`"
    return None


def _one_to_one(first: pd.Series, second: pd.Series) -> bool:
    pairs = pd.DataFrame({"first": first, "second": second}).drop_duplicates()
    return bool(pairs.nunique().min() >= NEARLY_ALL * len(pairs))


def _are_measurements(values: pd.Series) -> bool:
    """Numbers, unless they are codes: whole, long, and all of one length."""
    if pd.to_numeric(values, errors="coerce").isna().mean() > 0.5:
        return False
    text = values.astype("str").str.removesuffix(".0")
    return not (text.str.fullmatch(r"\d{5,}").all() and text.str.len().nunique() == 1)

"""The rows of a records release before generalisation, and the hierarchies that will generalise them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from campusgate.anonymity.groups import Outcome, combined, distinct, outcome_of
from campusgate.anonymity.recoding.hierarchy_builders import (
    HierarchyBuilder,
    choose_builder,
    hierarchy_from,
    sensitive_bands,
)
from campusgate.anonymity.recoding.quasi_identifier import QuasiIdentifier
from campusgate.anonymity.recoding.recoder import covering
from campusgate.config.hierarchy import Hierarchy, read_hierarchy
from campusgate.errors import BadInput
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.outcome_readings import is_declared, read_columns
from campusgate.kinds.records.options import RecordsOptions
from campusgate.leakage.groups import spelled_alike
from campusgate.learning.ordering import row_order
from campusgate.warehouse import selection, sql
from campusgate.warehouse.rows import CHOSEN
from campusgate.warehouse.schema import TABLES

MOST_ROWS = 5_000_000


@dataclass(frozen=True)
class Roster:
    """Tables of text that share one index."""

    keys: pd.DataFrame
    quasi_identifiers: pd.DataFrame
    sensitive: pd.DataFrame
    withheld: pd.DataFrame  # the protected attributes that must stay behind
    equity: pd.DataFrame  # those that the data has
    population: pd.DataFrame  # the quasi-identifiers of every row of the table, chosen or not, by student_id
    chosen: np.ndarray  # each row's place in the population

    @property
    def students(self) -> pd.Series:
        return self.keys["student_id"]


@dataclass(frozen=True)
class Hierarchies:
    quasi_identifiers: dict[str, Hierarchy]
    bands: dict[str, dict[str, str | None]]  # for sensitive columns, each value's label
    builders: dict[str, HierarchyBuilder]  # of those that were built


def select_roster(context: ReleaseContext) -> Roster:
    """The rows and columns that the spec chooses from the snapshot, before any generalisation."""
    options = context.options(RecordsOptions)
    table = options.table
    key = list(TABLES[options.table].key)
    with context.connect() as connection:
        if sql.scalar(connection, f"SELECT count(*) FROM {table}") > MOST_ROWS:
            raise BadInput(
                f"release.table: {table} has over {MOST_ROWS:,} rows. Export fewer, or use `kind: features`."
            )
        aliases = {name: f"c{at}" for at, name in enumerate(options.listed)}
        everyone = connection.sql(context.row_query(table).everyone(connection, aliases))
        texts = [
            f"{sql.number_as_text(name) if kind.id == 'double' else f'{name}::VARCHAR'} AS {name}"
            for name, kind in zip(everyone.columns, everyone.types, strict=True)
            if name != CHOSEN
        ]
        rows = everyone.project(f"* REPLACE ({', '.join(texts)})").order("ALL").df()
        withheld = context.withheld_values(connection)
        equity = selection.attributes(connection, context.policy.equity)
    chosen = rows.pop(CHOSEN).to_numpy(dtype=bool)
    rows = rows.astype("str")
    values = rows.drop(columns=key).set_axis(options.listed, axis=1)
    count = len(options.quasi_identifiers)
    # Ids may be mere row numbers, so in their order a shuffled export would change the search's folds and ties.
    students = rows["student_id"][chosen]
    attributes = [table.reindex(students).set_axis(students.index) for table in (withheld, equity)]
    places = np.flatnonzero(chosen)[row_order(pd.concat([values[chosen], *attributes], axis=1), students)]
    keys = rows[key].iloc[places].reset_index(drop=True)
    listed = values.iloc[places].reset_index(drop=True)
    return Roster(
        keys=keys,
        quasi_identifiers=listed.iloc[:, :count],
        sensitive=_one_spelling(listed.iloc[:, count:]),
        withheld=withheld.reindex(keys["student_id"]).reset_index(drop=True),
        equity=_one_spelling(equity.reindex(keys["student_id"]).reset_index(drop=True)),
        population=values.iloc[:, :count].set_axis(rows["student_id"]),
        chosen=places,
    )


def find_hierarchies(context: ReleaseContext, roster: Roster, earlier: dict[str, HierarchyBuilder]) -> Hierarchies:
    """The spec's own where it has them, else as the last edition built them, else new."""
    options = context.options(RecordsOptions)
    files = options.hierarchies
    found = Hierarchies({}, {}, {})
    for name, column in [*roster.quasi_identifiers.items(), *roster.sensitive.items()]:
        if name in roster.sensitive and sql.find_column(name, options.exact):
            continue
        values = column.dropna().unique().tolist()
        if key := sql.find_column(name, files):
            hierarchy = covering(read_hierarchy(files[key]), column, context.smallest_group, roster.students)
        else:
            builder = earlier.get(name) or (
                choose_builder(name, column) if name in roster.quasi_identifiers else sensitive_bands(column)
            )
            if builder is None:
                continue
            found.builders[name] = builder
            hierarchy = hierarchy_from(builder, values)
        if name in roster.quasi_identifiers:
            found.quasi_identifiers[name] = hierarchy
        else:
            found.bands[name] = {value: hierarchy[value][1] for value in values}
    return found


def find_outcomes(context: ReleaseContext, roster: Roster) -> dict[str, Outcome]:
    """The results in each listed column that holds any, be it sensitive or a quasi-identifier."""
    listed = roster.quasi_identifiers.join(roster.sensitive)
    outcomes = {}
    for name, reading in read_columns(context, listed).items():
        declared = is_declared(context, name)
        # `l` sees to it that a sensitive column varies.
        must_vary = declared and name in roster.quasi_identifiers
        outcomes[name] = outcome_of(listed[name], reading, declared=declared, must_vary=must_vary)
    return outcomes


def population(roster: Roster, hierarchies: Hierarchies, levels: np.ndarray) -> np.ndarray:
    """For each row, the students of the whole snapshot whom its labels would fit."""
    everyone = roster.population
    people = pd.factorize(everyone.index)[0]
    columns = []
    for name, hierarchy in hierarchies.quasi_identifiers.items():
        values = everyone[name].dropna().unique().tolist()
        if name in hierarchies.builders:
            hierarchy = hierarchy_from(hierarchies.builders[name], values)
        else:
            *lower, top = hierarchy[None]
            hierarchy = {value: (*(value for _ in lower), top) for value in values} | hierarchy
        columns.append(QuasiIdentifier(everyone[name], hierarchy))
    counts = np.zeros(len(levels), dtype=int)
    nodes = combined(*levels.T)
    for first in np.unique(nodes, return_index=True)[1]:
        codes = (column.codes[level][column.of_row] for column, level in zip(columns, levels[first], strict=True))
        classes = combined(*codes)
        rows = nodes == nodes[first]
        counts[rows] = distinct(classes, people)[classes[roster.chosen[rows]]]
    return counts


def _one_spelling(table: pd.DataFrame) -> pd.DataFrame:
    """`Fail` and `FAIL` would pass for two outcomes, and would split a group."""
    return pd.DataFrame({name: spelled_alike(column) for name, column in table.items()}, index=table.index)

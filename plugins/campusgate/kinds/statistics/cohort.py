"""The rows that a statistics release counts, with a column of labels for everything that divides them."""

from dataclasses import dataclass, field

import pandas as pd

from campusgate.analyses import values
from campusgate.analyses.tables import MISSING, TOTAL, dimension
from campusgate.anonymity.outcomes import is_outcome
from campusgate.config.analysis import Analysis
from campusgate.config.hierarchy import Hierarchy, read_hierarchy
from campusgate.config.model import fold
from campusgate.errors import BadInput
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.aggregates import COUNTED, DERIVED
from campusgate.gates.shared.outcome_readings import is_declared
from campusgate.kinds.statistics.options import StatisticsOptions
from campusgate.suppression.results import MOST_VALUES
from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES

MOST_ROWS = 5_000_000
UNLISTED = "(not in the hierarchy)"


@dataclass
class TabulatedCohort:
    """The frames share one index. `labels`, `numbers` and `predictors` grow as the analyses are planned."""

    keys: pd.DataFrame
    rows: pd.DataFrame  # the columns that the analyses read, as they were exported
    results: set[str]  # the folded names of those that hold results
    dimensions: set[str]  # the folded names of those that divide the students
    hierarchies: dict[str, Hierarchy] = field(default_factory=dict)
    labels: pd.DataFrame = field(init=False)
    numbers: pd.DataFrame = field(init=False)
    predictors: pd.DataFrame = field(init=False)  # the models' numeric columns
    outcomes: list[str] = field(default_factory=list)  # the columns of `labels` that hold results

    def __post_init__(self) -> None:
        self.labels = pd.DataFrame({COUNTED: "yes"}, index=self.keys.index)
        self.numbers = pd.DataFrame(index=self.keys.index)
        self.predictors = pd.DataFrame(index=self.keys.index)

    @property
    def students(self) -> pd.Series:
        return self.keys["student_id"]

    def dimension(self, name: str) -> str:
        """Add the labels of the column `name`, and return what they are called in `labels`."""
        column = fold(name)
        if column not in self.labels:
            self._add(column, dimension(self.rows, name), is_result=column in self.results)
        return column

    def levels(self, name: str) -> list[str]:
        """Add a dimension and each level of its hierarchy, and return their names in `labels`, the finest first."""
        levels = [self.dimension(name)]
        key = sql.find_column(name, self.hierarchies)
        if key is None:
            return levels
        lines = {fold(value or MISSING): line for value, line in self.hierarchies[key].items()}
        own = self.labels[levels[0]]
        taken = {TOTAL, *own.unique()}
        for level in range(1, len(next(iter(lines.values()))) - 1):
            parents = {}
            for label in own.unique():
                parent = (lines[fold(label)][level] or MISSING) if fold(label) in lines else UNLISTED
                # The levels leave in one column, where a group must not be taken for one of its members.
                while parent in taken:
                    parent += " (all)"
                parents[label] = parent
            taken |= set(parents.values())
            levels.append(f"{levels[0]}{DERIVED}level {level}")
            self._add(levels[-1], own.map(parents), is_result=levels[0] in self.results)
        return levels

    def result(self, name: str, numbers: pd.Series) -> str:
        """Add a measured column of two values as the labels 1 and 0, and return its name in `labels`."""
        column = f"{fold(name)}{DERIVED}measured" if fold(name) in self.dimensions else fold(name)
        is_high = numbers == 1 if numbers.dropna().isin([0, 1]).all() else numbers == numbers.max()
        self._add(column, is_high.map({True: "1", False: "0"}).where(numbers.notna()), is_result=True)
        return column

    def number(self, name: str) -> str:
        """Add a column that is averaged, and return its name in `numbers`."""
        self.numbers[fold(name)] = values.numbers(self.rows, name)
        return fold(name)

    def _add(self, column: str, labels: pd.Series, *, is_result: bool) -> None:
        self.labels[column] = labels.astype("str")
        if is_result and column not in self.outcomes and labels.nunique() <= MOST_VALUES:
            self.outcomes.append(column)


def select_cohort(context: ReleaseContext) -> TabulatedCohort:
    """The rows that the spec chooses from the snapshot, in an order that owes nothing to the exports'."""
    options = context.options(StatisticsOptions)
    with context.connect() as connection:
        query = context.row_query(options.table).chosen(connection, options.listed)
        if sql.scalar(connection, f"SELECT count(*) FROM ({query})") > MOST_ROWS:
            raise BadInput(f"release.table: over {MOST_ROWS:,} rows of {options.table} are chosen. Narrow `where`.")
        rows = connection.sql(query).order("ALL").df()
    if rows.empty:
        raise BadInput(f"release: no row of {options.table} is chosen. Widen `where`, or check the sources.")
    measured = {fold(name) for analysis in options.analyses for name in _responses(analysis)}
    results = {
        fold(name)
        for name in options.listed
        if is_declared(context, name) or is_outcome(name, values.column_of(rows, name))
    }
    dimensions = {fold(name) for analysis in options.analyses for name in set(analysis.columns) - _responses(analysis)}
    return TabulatedCohort(
        keys=rows[list(TABLES[options.table].key)].astype("str"),
        rows=rows,
        results=results | measured,
        dimensions=dimensions,
        hierarchies={name: read_hierarchy(path) for name, path in options.hierarchies.items()},
    )


def _responses(analysis: Analysis) -> set[str]:
    formula = analysis.formula
    return {formula.response.column} if formula else set(analysis.measured)

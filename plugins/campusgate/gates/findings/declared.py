"""The figures of a spec's `analyses`: every cell of a table, and every coefficient of a model."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import pandas as pd

from campusgate.analyses.design import INTERCEPT, Coding
from campusgate.analyses.models import ModelFit, fit_model, groups_of
from campusgate.analyses.tables import MISSING, STUDENTS, TOTAL, dimension, tabulate
from campusgate.analyses.values import Unestimable
from campusgate.config.analysis import Analysis
from campusgate.config.formula import FormulaVariable
from campusgate.gates.findings.equity import share
from campusgate.gates.findings.figures import MEAN_SHIFT, SIZE_SHIFT, Estimate, Figure, rate_shift
from campusgate.gates.findings.reading import Sides
from campusgate.gates.findings.secrecy import Absences, Secrecy
from campusgate.warehouse import sql

SEPARATOR = "\x1f"  # between the labels of one cell
MEDIAN_ERROR = math.sqrt(math.pi / 2)  # times the standard error of the mean
LOG_ODDS_DEVIATION = 2.0  # About the standard deviation of the logistic distribution.


def declared_figures(sides: Sides, analysis: Analysis, secrecy: Secrecy) -> list[Figure]:
    """The figures of `analysis` that rest on k real students. Raises `Unestimable` if there can be none."""
    columns = {name: sql.find_column(name, sides.columns) for name in analysis.columns}
    if absent := [name for name, column in columns.items() if column is None]:
        raise Unestimable(f"the file has no column {' or '.join(absent)}")
    runner = _Runner(sides, analysis, secrecy, {name: str(column) for name, column in columns.items()})
    figures = list(runner.coefficients() if analysis.model else runner.cells())
    if not figures:
        raise Unestimable(f"none of its figures rests on {secrecy.k} students")
    return figures


class _Runner:
    def __init__(self, sides: Sides, analysis: Analysis, secrecy: Secrecy, columns: dict[str, str]) -> None:
        self.sides = sides
        self.analysis = analysis
        self.secrecy = secrecy
        self.columns = columns
        self.real = pd.DataFrame(index=sides.real.index)
        self.released = pd.DataFrame(index=sides.released.index)
        formula = analysis.formula
        categories = {one.column for one in formula.predictors if one.transform == "category"} if formula else set()
        counted = {formula.response.column} if formula else set(analysis.measured)
        for name, column in columns.items():
            measure = None if name in analysis.by or name in categories else sides.measure(column)
            # As a predictor, a yes or no in words is a category, as it is to the engine.
            if measure and (name in counted or not measure.is_rate or sides.real[column].dtype.kind in "iuf"):
                self.real[column], self.released[column] = measure.real, measure.released
            else:
                self.real[column], self.released[column] = sides.labels(column)

    def cells(self) -> Iterator[Figure]:
        """Each cell's share of the students, and its statistics."""
        analysis = self.analysis
        sides = self.sides
        k = self.secrecy.k
        real = self._by_cell(tabulate(self.real, sides.real_students, analysis))
        released = self._by_cell(tabulate(self.released, sides.released_students, analysis))
        everyone = (TOTAL,) * len(analysis.by)
        absences = {
            names: self._examine(names)
            for count in range(len(analysis.by) + 1)
            for names in combinations(analysis.by, count)
        }
        for cell, row in real.items():
            named = {name: label for name, label in zip(analysis.by, cell, strict=True) if label != TOTAL}
            absent = absences[tuple(named)]
            key = [SEPARATOR.join(named.values())]
            shown = released.get(cell, {})
            common: dict[str, Any] = {
                "analysis": analysis.name,
                "columns": tuple(self.columns.values()),
                "real_is_secret": absent.are_few(key),
                "same_students": not absent.any(key),
            }
            if named and row[STUDENTS] >= k:
                size = share(row[STUDENTS], real[everyone][STUDENTS])
                count = shown.get(STUDENTS, 0)
                yield Figure(
                    subject=f"the share of {_students_with(named)}",
                    unit="share",
                    real=size,
                    released=share(count, released[everyone][STUDENTS]) if count >= k else None,
                    matters=SIZE_SHIFT * size.value,
                    **common,
                )
            for name, statistic in analysis.statistics:
                deviation = self.real[self.columns[name]].std()
                if found := self._statistic(row, name, statistic, deviation):
                    is_rate = statistic == "rate"
                    yield Figure(
                        subject=f"the {statistic} of {name} among {_students_with(named)}",
                        unit="rate" if is_rate else "number",
                        real=found,
                        released=self._statistic(shown, name, statistic, deviation),
                        matters=rate_shift(found.value, found.students, k) if is_rate else MEAN_SHIFT * deviation,
                        measured=(self.columns[name],),
                        **common,
                    )

    def coefficients(self) -> Iterator[Figure]:
        """Each coefficient but the intercept, within each group of `by`, under the real rows' reference groups."""
        analysis = self.analysis
        released_groups = groups_of(self.released, analysis)
        for group, places in groups_of(self.real, analysis).items():
            try:
                real = fit_model(self.real.iloc[places], self.sides.real_students.iloc[places], analysis)
            except Unestimable:
                if analysis.by:
                    continue  # There is no real finding in this group for the file to get wrong.
                raise
            released = self._released_fit(released_groups.get(group, []), real.coding)
            named = dict(zip(analysis.by, group, strict=True))
            yield from self._terms(real, released, places, released_groups.get(group, []), named)

    def _released_fit(self, places: Any, coding: Coding) -> ModelFit | None:
        try:
            return fit_model(
                self.released.iloc[places], self.sides.released_students.iloc[places], self.analysis, coding
            )
        except Unestimable:
            return None

    def _terms(
        self, real: ModelFit, released: ModelFit | None, places: Any, released_places: Any, named: dict[str, str]
    ) -> Iterator[Figure]:
        analysis = self.analysis
        overall = self._examine(tuple(analysis.by))
        absences = {variable: self._examine((*analysis.by, variable.column)) for variable in real.coding.references}
        anyone_absent = any(absent.students.any() for absent in [overall, *absences.values()])
        spread = {"linear": real.design.response.std(), "logistic": LOG_ODDS_DEVIATION, "poisson": 1.0}[analysis.family]
        what = {"linear": "coefficient", "logistic": "odds ratio", "poisson": "rate ratio"}[analysis.family]
        real_terms = self._estimates(real, self.sides.real_students.iloc[places])
        shown = self._estimates(released, self.sides.released_students.iloc[released_places]) if released else {}
        for term, found in real_terms.items():
            step = 1.0 if term in real.design.indicators else real.design.matrix[term].std()
            yield Figure(
                analysis=analysis.name,
                subject=f"the {what} of {term}" + (f" among {_students_with(named)}" if named else ""),
                unit="number" if analysis.family == "linear" else "ratio",
                real=found,
                released=shown.get(term),
                matters=MEAN_SHIFT * spread / step,
                columns=tuple(self.columns.values()),
                measured=tuple(self.columns[name] for name in analysis.measured),
                is_contrast=True,
                real_is_secret=_tells_of_few(term, list(named.values()), real.coding, overall, absences),
                same_students=not anyone_absent,
            )

    def _estimates(self, fit: ModelFit, students: pd.Series) -> dict[str, Estimate]:
        """By term, without those that single out fewer than k students."""
        behind = students.iloc[fit.design.matrix.index]
        found = {}
        for row in fit.coefficients[fit.coefficients["term"] != INTERCEPT].to_dict("records"):
            column = fit.design.matrix[row["term"]].to_numpy()
            count = behind[column != 0].nunique()
            if row["term"] in fit.design.indicators:
                count = min(count, behind[column == 0].nunique())
            if count >= self.secrecy.k and math.isfinite(row["std_error"]):
                found[row["term"]] = Estimate(row["estimate"], row["std_error"], count)
        return found

    def _examine(self, names: tuple[str, ...]) -> Absences:
        def cells(rows: pd.DataFrame) -> pd.Series:
            labels = [dimension(rows, name) for name in names] or [pd.Series("", rows.index)]
            return labels[0].str.cat(labels[1:], sep=SEPARATOR, na_rep=MISSING) if labels[1:] else labels[0]

        measured = [self.columns[name] for name in self.analysis.measured if name not in names]
        return self.secrecy.examine(self.sides, cells(self.real), cells(self.released), measured)

    def _by_cell(self, table: pd.DataFrame) -> dict[tuple[str, ...], dict[Any, Any]]:
        return {tuple(row[name] for name in self.analysis.by): row for row in table.to_dict("records")}

    def _statistic(self, row: dict[Any, Any], name: str, statistic: str, deviation: float) -> Estimate | None:
        k = self.secrecy.k
        count = row.get(f"{name}_{statistic}_students", 0)
        if count < k:
            return None
        # In a small cell all may be alike by chance, so its variance leans on the whole column's.
        variance = (row[f"{name}_{statistic}_std_error"] ** 2 * count**2 + deviation**2 * k) / (count + k)
        error = math.sqrt(variance / count) * (MEDIAN_ERROR if statistic == "median" else 1)
        return Estimate(row[f"{name}_{statistic}"], error, count)


def _tells_of_few(
    term: str, group: list[str], coding: Coding, overall: Absences, absences: dict[FormulaVariable, Absences]
) -> bool:
    """Whether fewer than k students are absent from the groups that a term compares, within one `group` of `by`."""
    categories = [variable for variable in absences if f"{variable}[" in term]
    if not categories:
        return overall.are_few([SEPARATOR.join(group)])
    for variable in categories:
        for cell in absences[variable].students.index:
            *within, level = cell.split(SEPARATOR)
            is_compared = level == coding.references[variable] or f"{variable}[{level}]" in term
            if within == group and is_compared and absences[variable].are_few([cell]):
                return True
    return False


def _students_with(named: dict[str, str]) -> str:
    described = " and ".join(f"{name} {label}" for name, label in named.items())
    return f"students with {described}" if named else "all students"

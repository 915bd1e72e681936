"""Fits a model for each of its groups, and says why any may not leave."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from campusgate.analyses import values
from campusgate.analyses.design import INTERCEPT
from campusgate.analyses.models import ModelFit, fit_model, groups_of
from campusgate.analyses.values import Unestimable
from campusgate.anonymity.differencing.combinations import rests_on_few
from campusgate.anonymity.groups import distinct
from campusgate.config.analysis import Analysis
from campusgate.config.formula import FormulaVariable
from campusgate.config.model import fold
from campusgate.gates.shared.aggregates import COUNTED, DERIVED
from campusgate.kinds.statistics.cohort import TabulatedCohort
from campusgate.kinds.statistics.sensitivity import FEW, SensitivityRules
from campusgate.kinds.statistics.tables import Measured

LEAST_DEGREES_OF_FREEDOM = 10
MOST_LEVERAGE = 0.5  # the share of a student's fitted value that is their own response
MOST_GROUPS = 200


@dataclass(frozen=True)
class Model:
    """One group's model. `fault` says why it may not leave, in words that hold no student's value."""

    group: tuple[str, ...]
    fit: ModelFit | None
    fault: str
    sums: list[tuple[pd.DataFrame, pd.DataFrame]]  # the cells of the sums that it tells, and what is known of those
    is_adjusted: bool = False  # for a numeric predictor


def fit_models(cohort: TabulatedCohort, analysis: Analysis, k: int) -> list[Model]:
    """The model of each group of `by`. The columns that the sums need are added to `cohort`."""
    groups = groups_of(cohort.rows, analysis)
    if len(groups) > MOST_GROUPS:
        raise Unestimable(f"`by` makes over {MOST_GROUPS} groups, each with its own model")
    fitted = f"{analysis.name}{DERIVED}fitted"
    cohort.labels[fitted] = pd.Series(index=cohort.labels.index, dtype="str")
    models = []
    for group, places in groups.items():
        try:
            fit = fit_model(cohort.rows.iloc[places], cohort.students.iloc[places], analysis)
        except Unestimable as error:
            models.append(Model(group, None, str(error), []))
            continue
        used = places[fit.design.response.index]
        if fault := _fault(fit, pd.factorize(cohort.students.iloc[used])[0], analysis, k):
            models.append(Model(group, None, fault, []))
            continue
        label = DERIVED.join(["fitted", *group])
        cohort.labels.loc[used, fitted] = label
        categories = _categories(cohort, analysis, fit, used)
        cells = _cells(cohort, analysis, categories, used).assign(**{COUNTED: "yes", fitted: label})
        numeric = fit.design.matrix.drop(columns=[INTERCEPT, *fit.design.indicators])
        for term, column in numeric.items():
            cohort.predictors.loc[used, f"{fitted}{DERIVED}{term}"] = column.to_numpy()
        # Beside a number, only a reader who has it for every student finds a total. It must still settle no result.
        model = Model(group, fit, "", [], is_adjusted=not all(categories.values()))
        models.append(_as_table(cohort, analysis, model, cells, FEW + 1 if model.is_adjusted else k))
    return models


def _fault(fit: ModelFit, students: np.ndarray, analysis: Analysis, k: int) -> str:
    matrix = fit.design.matrix
    if fit.separated:
        return (
            f"all the students in a category of {_variables(fit.separated)} have the same response (separation), so "
            "its coefficient has no finite estimate and would give their results away"
        )
    if fit.degrees_of_freedom < max(LEAST_DEGREES_OF_FREEDOM, k):
        return f"there must be at least {max(LEAST_DEGREES_OF_FREEDOM, k)} more students than coefficients"
    if rare := _rare_terms(matrix.iloc[:, 1:], students, k):
        return f"a term of {_variables(rare)} rests on fewer than {k} students"

    # Rows whose leverages add up to 1 are all that some combination of terms rests on.
    basis = np.linalg.qr(matrix.to_numpy() * np.sqrt(fit.weights)[:, None])[0]
    leverage = np.bincount(students, (basis**2).sum(axis=1))
    if leverage.max() > MOST_LEVERAGE:
        return "one student's values are so unusual that the fit mostly repeats their own response (high leverage)"
    if rests_on_few(matrix.to_numpy(), students, k, cells=np.zeros_like(students)):
        return f"a combination of its terms, or a reference group, rests on fewer than {k} students"
    if analysis.family == "logistic" and (lopsided := _lopsided_terms(fit, students)):
        return f"all but one or two students in a category of {_variables(lopsided)} have the same response"
    return ""


def _rare_terms(matrix: pd.DataFrame, students: np.ndarray, k: int) -> list[str]:
    """The terms in which fewer than k students differ from the usual value."""
    return [str(name) for name, own in matrix.items() if len(np.unique(students[own != own.median()])) < k]


def _lopsided_terms(fit: ModelFit, students: np.ndarray) -> list[str]:
    response = fit.design.response.to_numpy().astype(int)
    marks = {name: fit.design.matrix[name].to_numpy() == 1 for name in fit.design.indicators}
    for variable in fit.coding.references:
        if own := [mark for name, mark in marks.items() if name.startswith(f"{variable}[") and "]:" not in name]:
            marks[f"{variable}[reference]"] = ~np.any(own, axis=0)
    return [name for name, mark in marks.items() if distinct(response[mark], students[mark], 2).min() <= FEW]


def _variables(terms: list[str]) -> str:
    """The variables behind `terms`, without their categories, which may be one student's."""
    names = dict.fromkeys(term.partition("[")[0] for term in terms)
    return " and ".join(f"`{name}`" for name in names)


def _categories(
    cohort: TabulatedCohort, analysis: Analysis, fit: ModelFit, used: np.ndarray
) -> dict[FormulaVariable, bool]:
    """Whether each predictor is a category. So is a number whose coefficients tell all its values apart, as 1 and 0."""
    formula = analysis.formula
    assert formula is not None
    coefficients = Counter(variable.column for variable in formula.predictors)
    return {
        variable: variable in fit.coding.references
        or values.column_of(cohort.rows, variable.column).iloc[used].nunique() <= coefficients[variable.column] + 1
        for variable in formula.predictors
    }


def _cells(
    cohort: TabulatedCohort, analysis: Analysis, categories: dict[FormulaVariable, bool], used: np.ndarray
) -> pd.DataFrame:
    """The cells in which the coefficients tell the count of students and the total of the response.

    Those are the cells of each term that is made of categories, as in a table. `cross_products` judges the others.
    """
    formula = analysis.formula
    assert formula is not None
    # A linear model's totals follow from each cell's means. Any other's take every student's numbers, and nobody
    # knows those if one of them is a result.
    numeric = {fold(variable.column) for variable, is_category in categories.items() if not is_category}
    if analysis.family != "linear" and numeric & cohort.results:
        return pd.DataFrame({COUNTED: ["yes"]})
    terms = [
        sorted({cohort.dimension(variable.column) for variable in term})
        for term in formula.terms
        if all(categories[variable] for variable in term)
    ]
    groupings = {part for term in terms for size in range(len(term) + 1) for part in combinations(term, size)}
    labels = cohort.labels.iloc[used]
    return pd.concat(
        [labels[[COUNTED, *part]].drop_duplicates() for part in sorted(groupings | {()})], ignore_index=True
    )


def _as_table(cohort: TabulatedCohort, analysis: Analysis, model: Model, cells: pd.DataFrame, k: int) -> Model:
    """The model with the sums that it tells, or with a fault if a table could not show them."""
    formula = analysis.formula
    assert formula is not None
    name = formula.response.column
    numbers = values.numbers(cohort.rows, name)
    rules = SensitivityRules(cohort, cells, k, None)
    if numbers.nunique() <= 2:
        response = rules.rates(Measured(name, "mean", cohort.result(name, numbers), ""))
    else:
        response = rules.averages(Measured(name, "mean", "", cohort.number(name)))
    counts = rules.counts()
    if reasons := sorted({*counts.reasons, *response.reasons} - {""}):
        fault = f"its coefficients amount to a table of `{name}`, in which a cell would be hidden ({reasons[0]})"
        return Model(model.group, None, fault, [])
    return replace(model, sums=[*counts.sums, *response.sums])

"""Declared analyses as estimating equations: sums over rows that are 0 when a sample gives the real result."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import expit

from campusgate.analyses import values
from campusgate.analyses.design import design_of
from campusgate.analyses.models import fit_model, groups_of
from campusgate.analyses.values import Unestimable
from campusgate.config.analysis import Analysis, Statistic

MOST_EQUATIONS = 600
DOMINANT = 0.5  # One student with this leverage would decide a coefficient.
MEANS = {"linear": lambda linear: linear, "logistic": expit, "poisson": lambda linear: np.exp(linear.clip(max=30))}
VARIANCES = {"linear": lambda mean: mean**0, "logistic": lambda mean: mean * (1 - mean), "poisson": lambda mean: mean}


def estimating_equations(
    analyses: Sequence[Analysis],
    real: pd.DataFrame,
    protected: pd.DataFrame,
    students: np.ndarray,
    pool: pd.DataFrame,
    pool_students: np.ndarray,
    k: int,
) -> tuple[np.ndarray, np.ndarray]:
    """By row of `pool`, what it adds to each equation, scaled to a variance of 1; and each sum's standard error.

    That is the real coefficient's, on the same scale, or NaN for an equation of a table. `protected` is `real` without
    its rare values and extremes. No equation rests on fewer than k students. An analysis that has no estimate adds
    none, and is left to the gate `findings`.
    """
    equations: list[np.ndarray] = []
    standard_errors = []
    for analysis in sorted(analyses, key=lambda analysis: analysis.model is None):
        with suppress(Unestimable):
            if analysis.model:
                found = _model_equations(analysis, real, protected, students, pool, k)
            else:
                cells = _table_equations(analysis, real, protected, students, pool, pool_students, k)
                found = ((equation, np.nan) for equation in cells)
            for (equation, standard_error), _ in zip(found, range(MOST_EQUATIONS - len(equations)), strict=False):
                if equation.any():
                    scale = np.sqrt(np.mean(equation**2))
                    equations.append((equation / scale).astype(np.float32))
                    standard_errors.append(standard_error / scale)
    return np.array(equations, dtype=np.float32).reshape(-1, len(pool)).T, np.array(standard_errors)


def _model_equations(
    analysis: Analysis, real: pd.DataFrame, protected: pd.DataFrame, students: np.ndarray, pool: pd.DataFrame, k: int
) -> Iterator[tuple[np.ndarray, float]]:
    """For each coefficient, each row's influence on it at the real estimate, and its standard error."""
    assert analysis.formula is not None
    pool_groups = groups_of(pool, analysis)
    for group, places in groups_of(real, analysis).items():
        if group not in pool_groups:
            continue
        with suppress(Unestimable):
            who = pd.Series(students[places])
            fit = fit_model(real.iloc[places], who, analysis)
            if _is_dominated(fit.design.matrix.to_numpy(), fit.design.response.to_numpy(), analysis.family):
                fit = fit_model(protected.iloc[places], who, analysis)
            if fit.degrees_of_freedom < k:
                continue
            design = design_of(pool.iloc[pool_groups[group]], analysis.formula, analysis.family, fit.coding)
            matrix = design.matrix.reindex(columns=fit.design.matrix.columns, fill_value=0.0).to_numpy()
            mean = MEANS[analysis.family](matrix @ fit.coefficients["estimate"].to_numpy())
            residuals = design.response.to_numpy() - mean
            # The real fit left out the rows of a category in which everyone has one response.
            residuals[design.matrix.reindex(columns=fit.separated, fill_value=0.0).any(axis=1).to_numpy()] = 0

            real_matrix = fit.design.matrix.to_numpy()
            fitted_students = who[fit.design.matrix.index].to_numpy()
            is_common = np.array([len(np.unique(fitted_students[column != 0])) >= k for column in real_matrix.T])
            residuals[(matrix[:, ~is_common] != 0).any(axis=1)] = 0
            # The pool lacks the real extremes, so its own information says how far a row moves its coefficients.
            weights = VARIANCES[analysis.family](mean) * len(real_matrix) / len(matrix)
            information = (matrix.T * weights) @ matrix + 0.01 * (real_matrix.T * fit.weights) @ real_matrix
            information = information[np.ix_(is_common, is_common)]
            influences = np.linalg.solve(information, (matrix[:, is_common] * residuals[:, None]).T)
            for influence, standard_error in zip(influences, fit.coefficients["std_error"][is_common], strict=True):
                equation = np.zeros(len(pool))
                equation[design.matrix.index] = influence
                yield equation, standard_error


def _is_dominated(matrix: np.ndarray, response: np.ndarray, family: str) -> bool:
    """Whether one row holds most of the spread of a number, so that matching would carry that extreme out."""
    numbers = matrix if family == "logistic" else np.column_stack([matrix, response])
    numbers = numbers[:, ~np.isin(numbers, (0, 1)).all(axis=0)]
    squares = (numbers - numbers.mean(axis=0)) ** 2
    return bool((squares.max(axis=0, initial=0) > DOMINANT * squares.sum(axis=0)).any())


def _table_equations(
    analysis: Analysis,
    real: pd.DataFrame,
    protected: pd.DataFrame,
    students: np.ndarray,
    pool: pd.DataFrame,
    pool_students: np.ndarray,
    k: int,
) -> Iterator[np.ndarray]:
    """Each cell's share of the students and its statistics, largest cell first. A student counts once in a cell."""
    pool_groups = groups_of(pool, analysis)
    read = {"rate": values.indicator, "mean": values.numbers, "median": values.numbers}
    measured = {
        (name, statistic): [read[statistic](table, name).to_numpy() for table in (real, protected, pool)]
        for name, statistic in analysis.statistics
    }
    everyone = 1 / np.bincount(pool_students)[pool_students]
    for group, places in sorted(groups_of(real, analysis).items(), key=lambda item: -len(item[1])):
        size = len(np.unique(students[places]))
        if size < k or group not in pool_groups:
            continue
        in_cell = np.zeros(len(pool), dtype=bool)
        in_cell[pool_groups[group]] = True
        if analysis.by:
            yield _once_each(in_cell, pool_students) - everyone * size / (students.max() + 1)
        for (_, statistic), (exact, safe, invented) in measured.items():
            own = pd.Series(exact[places]).groupby(students[places]).mean().dropna()
            if statistic == "mean" and len(own) and _is_dominated(np.zeros((len(own), 0)), own.to_numpy(), "linear"):
                own = pd.Series(safe[places]).groupby(students[places]).mean().dropna()
            if len(own) >= k:
                weights = _once_each(in_cell & ~np.isnan(invented), pool_students)
                yield weights * np.nan_to_num(_departure(invented, own, statistic))


def _once_each(chosen: np.ndarray, students: np.ndarray) -> np.ndarray:
    """Weights for the chosen rows that add up to 1 for each student who has any."""
    return chosen / np.bincount(students, weights=chosen).clip(1)[students]


def _departure(invented: np.ndarray, real: pd.Series, statistic: Statistic) -> np.ndarray:
    if statistic == "median":
        return np.sign(invented - real.median()) - np.sign(real - real.median()).mean()
    return invented - real.mean()

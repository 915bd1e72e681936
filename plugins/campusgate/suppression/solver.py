"""Linear programmes, solved by HiGHS. A programme that is solved again starts from its last solution."""

import highspy
import numpy as np
from scipy import sparse

from campusgate.errors import CampusgateError
from campusgate.suppression.figures import Numbers

LARGE = 3_000  # columns. Past this, the interior point method is many times quicker than the simplex method.
IMPRECISE = 1e-6
DUAL_SIMPLEX = 1
PRIMAL_SIMPLEX = 4
OPTIONS: dict[str, int | str] = {"output_flag": False, "threads": 1, "run_crossover": "off", "ipm_iteration_limit": 100}
SOLVED = (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kModelEmpty)

Bounds = tuple[Numbers, Numbers]


class Infeasible(CampusgateError):
    """No values meet the programme's bounds."""


class Programme:
    """Bounds on some columns, and on `rows @ columns`. One that is `reused` keeps its basis between solutions."""

    def __init__(self, rows: sparse.sparray, row_bounds: Bounds, column_bounds: Bounds, *, reused: bool) -> None:
        matrix = sparse.csc_array(rows)
        model = highspy.HighsLp()
        model.num_row_, model.num_col_ = matrix.shape
        model.col_cost_ = np.zeros(matrix.shape[1])
        model.col_lower_, model.col_upper_ = column_bounds
        model.row_lower_, model.row_upper_ = row_bounds
        model.a_matrix_.start_ = matrix.indptr.tolist()
        model.a_matrix_.index_ = matrix.indices.tolist()
        model.a_matrix_.value_ = matrix.data.tolist()
        self._columns = np.arange(matrix.shape[1], dtype=np.int32)
        self._highs = highspy.Highs()
        self._set(**OPTIONS)
        self._highs.passModel(model)
        self._method = "ipx" if matrix.shape[1] > LARGE else "simplex"
        self._set(solver=self._method, presolve="off" if reused and self._method == "simplex" else "on")

    def bound_row(self, row: int, lower: float, upper: float) -> None:
        """Change the bounds of one row."""
        self._highs.changeRowBounds(row, lower, upper)

    def bound_columns(self, lower: Numbers, upper: Numbers) -> None:
        """Change the bounds of every column."""
        self._highs.changeColsBounds(len(lower), self._columns, lower, upper)

    def minimise(self, costs: Numbers) -> Numbers:
        """The columns' values at which `costs @ columns` is least. Raises `Infeasible` if there are none."""
        self._highs.changeColsCost(len(costs), self._columns, costs)
        self._highs.run()
        if self._highs.getModelStatus() not in SOLVED or self._highs.getInfo().max_primal_infeasibility > IMPRECISE:
            # A stalled interior point or a worn basis is no verdict, so the surest method has the last word.
            self._highs.clearSolver()
            self._set(solver="simplex", simplex_strategy=DUAL_SIMPLEX)
            self._highs.run()
        status = self._highs.getModelStatus()
        if status == highspy.HighsModelStatus.kInfeasible:
            raise Infeasible("A linear programme over the table has no solution.")
        if status not in SOLVED:
            raise CampusgateError(f"A linear programme over the table was not solved ({status.name}).")
        self._set(solver=self._method, simplex_strategy=PRIMAL_SIMPLEX)  # New costs leave this solution feasible.
        return np.array(self._highs.getSolution().col_value)

    def _set(self, **options: int | str) -> None:
        for name, value in options.items():
            self._highs.setOptionValue(name, value)

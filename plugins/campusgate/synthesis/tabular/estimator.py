"""`TableSynthesiser`: a synthetic copy of a data frame, in the manner of scikit-learn."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ValidationError
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from campusgate.analyses.values import column_of
from campusgate.config.analysis import Analysis
from campusgate.disclosure import MOST_DELTA
from campusgate.errors import BadInput
from campusgate.synthesis.tabular import text
from campusgate.synthesis.tabular.balancing import balance
from campusgate.synthesis.tabular.chain import protected
from campusgate.synthesis.tabular.declared import estimating_equations
from campusgate.synthesis.tabular.domains import learn_columns
from campusgate.synthesis.tabular.masking import masked_equations
from campusgate.synthesis.tabular.moments import moments_of
from campusgate.synthesis.tabular.private_domains import Budget
from campusgate.synthesis.tabular.private_model import PrivateModel
from campusgate.synthesis.tabular.students import StudentModel

MOST_COLUMNS = 200
POOL = 3  # students drawn for each one that is kept
SMALLEST_POOL = 6000
MOST_AT_ONCE = 100_000  # students; a larger sample is balanced in parts, so that memory stays bounded
MOST_ATTEMPTS = 8
TOLERANCE = 0.3  # standard errors


class TableTooSmall(BadInput):
    """The table has too few students to learn anything that k of them share."""


class TableSynthesiser(BaseEstimator):
    """Learns a table with `fit`, and draws invented students with `sample`.

    `student` names the column that links a student's rows; without it, each row is a student. `order` names the
    columns by which a student's rows follow each other, if they are not in order already, and `key` those that no two
    of a student's rows share, by default the same.
    With `parse_text`, columns of text that spell numbers or dates are modelled and drawn as those.

    No value is drawn, and no figure matched, that fewer than `k` students stand behind, and every matched figure is
    masked with the noise of `k` students. `analyses`, written as in a spec, come out almost exactly: masking moves
    none of their coefficients by more than `tolerance` standard errors, unless that is None. After `sample`,
    `is_closely_matched_` says whether that bound left a coefficient with less noise.

    With `epsilon`, the model is differentially private for each student, and `random_state` does not govern its
    noise. `public` may then list a column's values.

    Without `epsilon`, a fitted synthesiser holds the real rows. Share its samples, and never the object.
    """

    def __init__(
        self,
        *,
        student: str | None = None,
        order: Sequence[str] = (),
        key: Sequence[str] = (),
        k: int = 10,
        analyses: Sequence[Analysis | Mapping[str, Any]] = (),
        tolerance: float | None = TOLERANCE,
        epsilon: float | None = None,
        delta: float = 1e-7,
        public: Mapping[str, Sequence[str]] | None = None,
        parse_text: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.student = student
        self.order = order
        self.key = key
        self.k = k
        self.analyses = analyses
        self.tolerance = tolerance
        self.epsilon = epsilon
        self.delta = delta
        self.public = public
        self.parse_text = parse_text
        self.random_state = random_state

    def fit(self, table: pd.DataFrame, y: None = None) -> Self:
        """Learn from `table`. Raises `BadInput` if it or a setting cannot be used."""
        self._check(table)
        self.feature_names_in_ = np.array(table.columns, dtype=object)
        self.is_closely_matched_ = False
        self._random = np.random.default_rng(self.random_state)
        table, students = self._by_student(table)
        with threadpool_limits(1):
            if self.epsilon is None:
                self._fit_exactly(table, students)
            else:
                self._fit_privately(table, students, Budget(self.epsilon, self.delta))
        return self

    def sample(self, students: int | None = None) -> pd.DataFrame:
        """The rows of `students` invented students, by default as many as were real. Each call draws new ones."""
        check_is_fitted(self)
        count = self.students_ if students is None else students
        if count < 1:
            raise BadInput("Ask for one student or more.")
        parts = []
        owners = []
        start = 0
        with threadpool_limits(1):
            for share in np.array_split(np.arange(count), -(-count // MOST_AT_ONCE)):
                if self.epsilon is None:
                    rows, who = self._balanced(len(share))
                else:
                    rows, who = self.private_model_.draw(len(share), self.key or self.order, self._random)
                parts.append(rows)
                owners.append(who + start)
                start += len(share)
        table = self._written(np.vstack(parts))
        for name in self._parsed:
            table[name] = text.narrowed(table[name])
        if self.student is not None:
            table[self.student] = "synthetic-" + pd.Series(np.concatenate(owners) + 1).astype("str")
        return table[list(self.feature_names_in_)]

    def _check(self, table: pd.DataFrame) -> None:
        if not table.columns.is_unique or not all(isinstance(name, str) for name in table.columns):
            raise BadInput("Give each column a name of its own, as text.")
        for name in [*([] if self.student is None else [self.student]), *self.order, *self.key, *(self.public or {})]:
            if name not in table:
                raise BadInput(f"The table has no column {name!r}.")
        if not 1 <= table.shape[1] - (self.student is not None) <= MOST_COLUMNS:
            raise BadInput(f"A synthetic table has from 1 to {MOST_COLUMNS} columns, beside the students' ids.")
        if self.student is not None and table[self.student].isna().any():
            raise BadInput(f"{self.student} is empty in some rows, so their student is not known.")
        if self.k < 1:
            raise BadInput("k must be 1 or more.")
        if self.epsilon is not None and not (0.1 <= self.epsilon <= 50 and 0 < self.delta <= MOST_DELTA):
            raise BadInput(f"epsilon must be from 0.1 to 50, and delta above 0 and at most {MOST_DELTA:g}.")
        try:
            self._analyses = [Analysis.model_validate(analysis) for analysis in self.analyses]
        except ValidationError as error:
            raise BadInput(f"analyses: {error.errors()[0]['msg']}") from None
        for analysis in self._analyses:
            for name in analysis.columns:
                column_of(table, name)

    def _by_student(self, table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The table without its ids, with each student's rows together and in order; and each row's student."""
        if self.student is None:
            return table.reset_index(drop=True), np.arange(len(table))
        table = table.assign(**{self.student: pd.factorize(table[self.student])[0]})
        table = table.sort_values([self.student, *self.order], kind="stable", ignore_index=True)
        return table.drop(columns=self.student), table[self.student].to_numpy()

    def _fit_exactly(self, table: pd.DataFrame, students: np.ndarray) -> None:
        self.students_ = int(students.max(initial=-1)) + 1
        if self.students_ < 2 * self.k:
            raise TableTooSmall(f"A synthetic table needs {2 * self.k} real students or more.")
        self._parsed: list[str] = []
        if self.parse_text:
            table = pd.DataFrame({name: text.parsed(values, self.k) for name, values in table.items()})
        self.columns_ = learn_columns(table, students, self.k)
        rows = np.array([column.read(table[column.name]) for column in self.columns_]).T
        key = [at for at, name in enumerate(table.columns) if name in (self.key or self.order)]
        self.model_ = StudentModel(self.columns_, self.k, key).fit(rows, students, self._random)
        self.rules_ = self.model_.rules
        self._masking_seed = self._random.integers(2**63)
        self._table = table
        self._students = students
        self._rows = rows

    def _fit_privately(self, table: pd.DataFrame, students: np.ndarray, budget: Budget) -> None:
        declared = [[column_of(table, name).name for name in analysis.columns] for analysis in self._analyses]
        self.private_model_ = PrivateModel(budget, self.k, self.public or {}, self.parse_text)
        self.private_model_.fit(table, None if self.student is None else students, declared, self._random)
        self.students_ = self.private_model_.students_
        self.columns_ = self.private_model_.columns_
        self.rules_ = []
        self._parsed = [name for name in table.columns if self.parse_text and text.is_text(table[name])]

    def _balanced(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        rows, students = self._pool(max(POOL * count, SMALLEST_POOL), count)
        # Every sample of one fit has the same noise, so that drawing more students does not average it away.
        noise = np.random.default_rng(self._masking_seed)
        moments = moments_of(self._rows, self._students, rows, self.columns_, self.k, noise)
        equations = np.zeros((len(rows), 0), np.float32)
        if self._analyses:
            safe = self._written(protected(self._rows, self.columns_))
            exact, errors = estimating_equations(
                self._analyses, self._table, safe, self._students, self._written(rows), students, self.k
            )
            equations, is_cut = masked_equations(exact, errors, students, self.students_, self.k, self.tolerance, noise)
            self.is_closely_matched_ |= is_cut
        kept = balance(students, count, moments, equations, self._random)[students]
        return rows[kept], pd.factorize(students[kept])[0]

    def _pool(self, wanted: int, needed: int) -> tuple[np.ndarray, np.ndarray]:
        """About `wanted` students who keep every rule, and no fewer than `needed`."""
        parts = []
        owners = []
        count = 0
        for _ in range(MOST_ATTEMPTS):
            rows, students = self.model_.draw(wanted, self._random)
            parts.append(rows)
            owners.append(students + count)
            count += int(students.max(initial=-1)) + 1
            if count >= max(needed, 0.7 * wanted):
                break
        if count < needed:
            raise BadInput("Too few synthetic students keep all the table's rules. Leave out columns that others fix.")
        return np.vstack(parts), np.concatenate(owners)

    def _written(self, rows: np.ndarray) -> pd.DataFrame:
        return pd.concat([column.write(rows[:, at]) for at, column in enumerate(self.columns_)], axis=1)

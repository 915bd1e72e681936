"""Which values are common enough to be named. Every list in a schema comes through here."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

# By list: rows of `student_id` and `value`, with repeats.
CandidateLists = dict[str, pd.DataFrame]


def student_values(students: pd.Series, values: pd.Series) -> pd.DataFrame:
    """Who holds which value, as text, in the form that domain selection reads."""
    return pd.DataFrame({"student_id": students.to_numpy(), "value": values.to_numpy()}).astype("str")


class DomainSelection(Protocol):
    def common(self, step: str, lists: CandidateLists) -> dict[str, pd.Series]:
        """For each list, the values that may be named, sorted, with a weight that grows with their holders."""

    def histograms(self, step: str, held: list[pd.DataFrame], cells: int) -> tuple[np.ndarray, float]:
        """For each table of `student_id` and `cell`, the students in each cell; and the deviation of their noise."""

    def size(self, students: int) -> int:
        """The number of students, as far as it may be known."""


@dataclass(frozen=True)
class ExactDomainSelection:
    k: int

    def common(self, step: str, lists: CandidateLists) -> dict[str, pd.Series]:
        """For each list, the values that at least k students hold, with the number who do."""
        counts = {name: rows.drop_duplicates()["value"].value_counts().sort_index() for name, rows in lists.items()}
        return {name: count[count >= self.k].astype(float) for name, count in counts.items()}

    def histograms(self, step: str, held: list[pd.DataFrame], cells: int) -> tuple[np.ndarray, float]:
        """For each table, the number of students in each cell, with no noise."""
        return np.array([np.bincount(rows.drop_duplicates()["cell"], minlength=cells) for rows in held]), 0.0

    def size(self, students: int) -> int:
        """The number of students, exactly."""
        return students

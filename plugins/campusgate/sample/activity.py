"""The sample university's clicks."""

import numpy as np
import pandas as pd

WEEKS = 14
# type: (items in a course, sessions a week, and the planted leak: the log ratio of women's rate to men's)
TYPES = {"page": (30, 1.2, 0.0), "quiz": (10, 0.6, 0.0), "forum": (6, 0.6, 0.5), "video": (16, 0.6, -0.5)}


def clicks(
    enrollments: pd.DataFrame, ability: np.ndarray, female: np.ndarray, weeks: np.ndarray, random: np.random.Generator
) -> pd.DataFrame:
    """A row for each session. The arrays describe the student of each enrolment, and how many weeks they stayed."""
    diligence = 0.55 * ability + random.normal(0, 0.12, len(ability))
    parts = []
    for kind, (items, rate, leak) in TYPES.items():
        sessions = random.poisson(rate * weeks * np.exp(diligence + leak * (female - 0.5)))
        rows = np.repeat(np.arange(len(enrollments)), sessions)
        part = enrollments[["student_id", "term", "course"]].iloc[rows].reset_index(drop=True)
        part["day"] = random.integers(0, 7 * weeks[rows])
        part["item"] = part["course"] + f"-{kind}-" + pd.Series(random.integers(1, items + 1, len(rows))).astype("str")
        parts.append(part.assign(activity_type=kind, count=random.geometric(0.35, len(rows))))
    return pd.concat(parts).sort_values(["term", "day"], kind="stable", ignore_index=True)

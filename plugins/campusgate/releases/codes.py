"""The codes that stand for students in what leaves."""

import secrets

import pandas as pd

from campusgate.gates.candidate import CODE
from campusgate.gates.case import Case


def codes_for(case: Case, keys: pd.DataFrame) -> pd.Series:
    """A code for each row of `keys`: student_id, and whatever else tells a student's rows apart."""
    return pd.Series(random_codes(len(keys)), index=keys.index, name=CODE, dtype="str")


def random_codes(count: int) -> list[str]:
    """Letters only, so that no spreadsheet takes a code for a number."""
    letters = secrets.token_hex(8 * count).translate(str.maketrans("0123456789", "ghjkmnpqrs"))
    return [letters[start : start + 16] for start in range(0, len(letters), 16)]

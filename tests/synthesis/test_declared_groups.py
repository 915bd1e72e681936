"""A copy is balanced to each declared cell, and so can repeat a result that a table of statistics would hide."""

import numpy as np
import pandas as pd
import pytest

BY = ["field", "hall", "campus"]


@pytest.mark.slow
def test_a_declared_cell_in_which_everyone_failed_is_flagged(institution):
    random = np.random.default_rng(0)
    students = pd.DataFrame({name: random.choice(list("abcd"), 1200) for name in BY})
    students["student_id"] = [f"S{number:05}" for number in students.index]
    students["passed"] = (random.random(1200) < 0.7) & (students[BY] != "a").any(axis=1)
    release = {
        "kind": "synthetic",
        "columns": [*BY, "passed"],
        "analyses": [{"name": "book", "by": BY, "rate": "passed"}],
    }
    institution.set_policy(protect=[])
    made = institution.run(institution.sources(students=students.astype({"passed": int})), release)
    copy = made.candidate.read("synthetic")
    assert copy.loc[(copy[BY] == "a").all(axis=1), "passed"].astype(int).mean() < 0.25
    assert made.result("memorisation").verdict == "flag"
    assert "did not pass" in made.result("memorisation").summary

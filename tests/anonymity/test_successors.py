"""Students whose ids were replaced, found among real leavers and newcomers."""

import numpy as np
import pandas as pd
import pytest

from campusgate.anonymity.differencing.successors import find_successors


def college(seed, size, **values):
    random = np.random.default_rng(seed)
    columns = {name: random.integers(count, size=size) for name, count in values.items()}
    return pd.DataFrame(columns, index=[f"s{number}" for number in range(size)])


def test_a_few_are_found_among_many_changes_though_their_logins_and_years_changed():
    students = college(0, 2200, birthday=3000, town=200, year=4).assign(login=np.arange(2200))
    now = students[200:].assign(year=students["year"] + 1)
    replaced = {id: f"new {id}" for id in now.index[:9]}
    now.loc[list(replaced), "login"] += 10_000
    assert find_successors(students[:2000], now.rename(index=replaced)) == replaced


@pytest.mark.parametrize("values", [{"a": 2, "b": 3}, {"a": 4, "b": 30}, {"a": 40, "b": 50}, {"a": 3000, "b": 200}])
def test_real_turnover_is_hardly_ever_taken_for_replaced_ids(values):
    colleges = (college(seed, 660, **values) for seed in range(50))
    assert not any(find_successors(students[:600], students[60:]) for students in colleges)

"""The synthesiser of tables, against planted truths."""

import datetime

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import norm
from sklearn.base import clone

from campusgate.errors import BadInput
from campusgate.synthesis.tabular import moments, private_domains, private_model
from campusgate.synthesis.tabular.domains import learn_columns
from campusgate.synthesis.tabular.estimator import TableSynthesiser
from campusgate.synthesis.tabular.moments import moments_of

COUNT = 2500
MODEL = "graduated ~ sex * gpa + log1p(clicks)"


@pytest.fixture(scope="module")
def real():
    random = np.random.default_rng(0)
    ability = random.normal(size=COUNT)
    programme = random.integers(0, 90, COUNT)
    attempted = random.integers(6, 40, COUNT)
    table = pd.DataFrame(
        {
            "sex": random.choice(["F", "M"], COUNT),
            "campus": pd.Categorical(["Zanzibar"] * 2 + list(random.choice(["north", "south"], COUNT - 2))),
            "college": [f"college {number % 7}" for number in programme],
            "cip": 140_101 + 3_701 * programme,
            "pell": random.random(COUNT) < 0.3,
            "gpa": (2.8 + 0.6 * ability).clip(0, 4).round(2),
            "sat": pd.array(np.where(random.random(COUNT) < 0.3, None, 10 * (52 + 6 * ability).round()), "Int64"),
            "attempted": attempted,
            "passed": random.binomial(attempted, np.where(ability > 0, 0.995, 0.8)),
            "clicks": (np.exp(random.normal(3 + ability, 1)) * (random.random(COUNT) < 0.6)).astype(int),
            "posts": random.poisson(4, COUNT),
            "exam": random.integers(20, 100, COUNT),
            "essay": random.integers(40, 100, COUNT),
            "applied": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 300, COUNT), "D"),
            "graduated": (random.random(COUNT) < 1 / (1 + np.exp(-ability))).astype(int),
        }
    )
    table.loc[5, "clicks"] = 987_654
    table["events"] = table["clicks"] + table["posts"]
    table["mark"] = (0.6 * table["exam"] + 0.4 * table["essay"]).round(1)
    table["letter"] = np.where(table["exam"] >= 70, "A", np.where(table["exam"] >= 50, "B", "C"))
    table["admitted"] = (table["applied"] + pd.to_timedelta(random.integers(1, 60, COUNT), "D")).dt.date
    table["honours"] = pd.Series(random.choice(["first", "second"], COUNT)).where(table["graduated"] == 1)
    return table


@pytest.fixture(scope="module")
def copy(real):
    analyses = [
        {"name": "gaps", "model": MODEL, "family": "logistic"},
        {"name": "cells", "by": ["college", "sex"], "rate": "graduated", "mean": "gpa"},
    ]
    return TableSynthesiser(analyses=analyses, random_state=0).fit(real).sample()


def test_types_and_precision_match_the_source(real, copy):
    assert len(copy) == COUNT
    assert copy.dtypes.drop("campus").to_dict() == real.dtypes.drop("campus").to_dict()
    assert copy["gpa"].equals(copy["gpa"].round(2))
    assert (copy["sat"].dropna() % 10 == 0).all()
    assert copy["applied"].equals(copy["applied"].dt.normalize())
    assert {type(day) for day in copy["admitted"]} == {datetime.date}
    assert set(copy["cip"]) <= set(real["cip"])
    assert copy["sat"].isna().mean() == pytest.approx(0.3, abs=0.03)
    assert (copy["clicks"] == 0).mean() == pytest.approx((real["clicks"] == 0).mean(), abs=0.03)


def test_rules_hold_without_being_declared(real, copy):
    assert (copy["events"] == copy["clicks"] + copy["posts"]).all()
    assert np.allclose(copy["mark"], 0.6 * copy["exam"] + 0.4 * copy["essay"], atol=0.051)
    assert (copy["passed"] <= copy["attempted"]).all()
    assert (pd.to_datetime(copy["admitted"]) > copy["applied"]).all()
    assert copy["cip"].map(real.groupby("cip")["college"].first()).equals(copy["college"])
    assert copy["letter"].tolist() == ["A" if exam >= 70 else "B" if exam >= 50 else "C" for exam in copy["exam"]]
    assert copy["honours"].notna().equals(copy["graduated"] == 1)
    passed_all = [(table["passed"] == table["attempted"]).mean() for table in (real, copy)]
    assert passed_all[1] == pytest.approx(passed_all[0], abs=0.06)


def test_rare_values_and_extremes_never_appear(real, copy):
    assert list(copy["campus"].cat.categories) == ["north", "south"]
    for name in ("clicks", "events", "gpa", "sat", "posts", "mark"):
        assert copy[name].max() <= real[name].nlargest(10).min()
        assert copy[name].min() >= real[name].nsmallest(10).max()


def test_declared_analyses_come_out_almost_exactly(real, copy):
    true, copied = (smf.logit(MODEL.replace("log1p", "np.log1p"), table).fit(disp=0) for table in (real, copy))
    assert ((copied.params - true.params).abs() / true.bse).max() < 0.3
    ours, theirs = (table.groupby(["college", "sex"])[["graduated", "gpa"]] for table in (real, copy))
    # Masking gives a cell of 180 students noise of about 0.3 standard errors.
    errors = (ours.mean() - theirs.mean()).abs() / ours.sem()
    assert errors.mean(axis=None) < 0.3
    assert errors.max(axis=None) < 0.9


def test_an_undeclared_regression_is_closer_than_a_fresh_sample_would_be(real, copy):
    true, copied = (smf.ols("gpa ~ sex + pell + attempted + passed + posts", table).fit() for table in (real, copy))
    assert ((copied.params - true.params).abs() / true.bse).mean() < 0.8


def test_a_small_groups_gap_in_a_number_with_many_values_is_kept():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"disabled": random.random(6000) < 0.1, "mark": random.normal(70, 15, 6000).round(1)})
    table.loc[:4, "disabled"] = True
    table.loc[:19, "mark"] = table["mark"].quantile(0.5, interpolation="lower")  # a few of them are at the median
    true = smf.ols("mark ~ disabled", table).fit()
    for seed in range(4):
        copied = smf.ols("mark ~ disabled", TableSynthesiser(random_state=seed).fit(table).sample()).fit()
        assert ((copied.params - true.params).abs() / true.bse).max() < 0.5


def test_no_target_depends_on_a_cell_of_fewer_than_k_students(monkeypatch):
    monkeypatch.setattr(moments, "product_noise", lambda *_: 0)

    def target(passing):
        table = pd.DataFrame({"group": ["small"] * 15 + ["large"] * 985, "result": "fail"})
        table.loc[: passing - 1, "result"] = "pass"
        table.loc[700 + passing :, "result"] = "pass"
        students = np.arange(1000)
        columns = learn_columns(table, students, 10)
        rows = np.column_stack([column.read(table[column.name]) for column in columns])
        pool = np.random.default_rng(0).integers(0, 2, (3000, 2)).astype(float)
        return moments.moments_of(rows, students, pool, columns, 10, np.random.default_rng(0)).target

    assert np.allclose(target(2), target(4))
    assert np.allclose(target(2), target(13))  # The small cell is then the remainder.
    assert not np.allclose(target(2), target(15))


@pytest.fixture(scope="module")
def terms():
    random = np.random.default_rng(0)
    students = np.repeat(np.arange(800), random.integers(1, 6, 800))
    table = pd.DataFrame({"id": students, "hours": random.choice([6, 12, 15], len(students))})
    table["term"] = "T" + (table.groupby("id").cumcount() + 1).astype(str)
    table["sex"] = random.choice(["F", "M"], 800)[students]
    table["so_far"] = table.groupby("id")["hours"].cumsum()
    table["gpa"] = (random.normal(3, 0.5, 800)[students] + random.normal(0, 0.25, len(students))).round(2)
    # Many rows, and yet three students.
    table["club"] = np.where(table["id"].isin(table["id"].value_counts().index[:3]), "fencing", "none")
    return table


def test_students_with_several_rows_are_students(terms):
    copy = TableSynthesiser(student="id", order=["term"], random_state=0).fit(terms.sample(frac=1)).sample()
    students = copy.groupby("id")
    assert students.ngroups == 800
    assert len(copy) == pytest.approx(len(terms), rel=0.06)
    assert students["sex"].nunique().max() == 1
    assert copy["term"].equals("T" + (students.cumcount() + 1).astype(str))
    assert copy["so_far"].equals(students["hours"].cumsum())
    assert copy["gpa"].corr(students["gpa"].shift()) > 0.65
    assert set(copy["club"]) == {"none"}


def test_students_with_many_assessments_are_as_common_as_they_really_are():
    random = np.random.default_rng(0)
    rows = [
        (student, f"C{course}", f"C{course} task {task:02d}", result)
        for student in range(900)
        for course, result in zip(random.permutation(8), random.choice(["pass", "fail"], 1 + student % 2), strict=False)
        for task in range(10 if result == "pass" else random.integers(1, 6))
    ]
    real = pd.DataFrame(rows, columns=["id", "course", "task", "result"])
    copy = TableSynthesiser(student="id", order=["course", "task"], random_state=0).fit(real).sample()
    assert len(copy) == pytest.approx(len(real), rel=0.06)
    assert not copy.duplicated(["id", "task"]).any()
    changed = (copy[["id", "course", "result"]] != copy[["id", "course", "result"]].shift()).to_numpy()
    assert not (changed[:, 2] & ~changed[:, :2].any(axis=1)).any()
    assert (copy.groupby(["id", "course"])["task"].min().str[-2:] == "00").mean() > 0.9


def test_a_long_tail_keeps_its_mean_though_its_highest_values_never_appear():
    """Without the ten highest students' excess, these means would be about 6% too low."""
    random = np.random.default_rng(0)
    clicks = pd.DataFrame(random.lognormal(3, 1.2, (600, 6)).round(), columns=list("abcdef"))
    copy = TableSynthesiser(random_state=0).fit(clicks).sample()
    assert (copy.mean() / clicks.mean()).mean() == pytest.approx(1, abs=0.04)
    assert (copy.max() <= clicks.apply(lambda column: column.nlargest(10).min())).all()


def test_a_category_is_balanced_beside_many_numbers():
    random = np.random.default_rng(0)
    rows = np.column_stack([random.normal(size=(300, 45)).round(1), random.integers(0, 2, 300)])
    rows[:, :-1][random.random((300, 45)) < 0.1] = np.nan
    table = pd.DataFrame(rows).rename(columns=str).assign(**{"45": np.where(rows[:, -1], "F", "M")})
    columns = learn_columns(table, np.arange(300), 10)
    rows = np.column_stack([column.protect(column.read(table[column.name])) for column in columns])
    features = moments_of(rows, np.arange(300), rows, columns, 10, random).features
    assert np.linalg.lstsq(features, rows[:, -1])[1] == pytest.approx(0, abs=1e-3)


def test_a_seed_repeats_a_sample_unless_it_is_private(real):
    small = real[["sex", "gpa"]]
    plain = TableSynthesiser(random_state=1)
    assert plain.fit(small).sample(50).equals(clone(plain).fit(small).sample(50))
    private = TableSynthesiser(epsilon=4, random_state=1)
    assert not private.fit(small).sample(50).equals(clone(private).fit(small).sample(50))


def test_a_private_copy_keeps_types_and_associations_and_no_rare_value(real):
    table = real[["sex", "campus", "gpa", "graduated", "clicks", "applied", "sat"]].astype("str")
    table.loc[7, "gpa"] = "withheld"  # One student must not turn a column of numbers into one of words.
    copy = TableSynthesiser(epsilon=8, parse_text=True, random_state=0).fit(table).sample(COUNT)
    assert set(copy["campus"].dropna()) - {"(other)"} == {"north", "south"}
    assert copy["clicks"].max() < 5000
    assert copy["gpa"].mean() == pytest.approx(real["gpa"].mean(), abs=0.08)
    assert copy["gpa"].corr(copy["graduated"].astype(float)) > 0.25
    assert {type(day) for day in copy["applied"].dropna()} == {datetime.date}


def test_a_private_copy_has_students_with_several_rows(terms):
    synthesiser = TableSynthesiser(student="id", order=["term"], epsilon=20, random_state=0)
    copy = synthesiser.fit(terms[["id", "term", "sex"]]).sample(500)
    assert copy["id"].nunique() == 500
    assert len(copy) > 800
    assert not copy.duplicated(["id", "term"]).any()


def test_the_private_steps_together_spend_no_more_than_epsilon(monkeypatch, terms):
    # Each call is one histogram to which a student adds 1, or a vector in which a student moves every entry by 1.
    costs = []

    def spy(counts, deviation):
        is_vector = counts.ndim == 1 and (counts.dtype.kind == "f" or len(costs) == 1)
        costs.append((counts.size if is_vector else 1) / deviation**2)
        return counts.astype(float)

    monkeypatch.setattr(private_domains, "noisy", spy)
    monkeypatch.setattr(private_model, "noisy", spy)
    TableSynthesiser(student="id", epsilon=4, random_state=0).fit(terms)
    # The exact delta of the composed Gaussian mechanisms at this epsilon (Balle and Wang).
    mu = np.sqrt(sum(costs))
    assert 1e-9 < norm.cdf(mu / 2 - 4 / mu) - np.exp(4) * norm.cdf(-mu / 2 - 4 / mu) <= 0.5e-7


@pytest.mark.parametrize("epsilon", [None, 1])
def test_awkward_columns_are_copied(epsilon):
    table = pd.DataFrame(
        {"same": 1, "none": np.nan, "name": [f"n{at}" for at in range(60)], "lone": [4.0] + [None] * 59}
    )
    copy = TableSynthesiser(epsilon=epsilon, random_state=0).fit(table).sample(30)
    assert copy.shape == (30, 4)
    assert copy[["none", "lone"]].isna().all(axis=None)
    assert set(copy["name"].dropna()) <= {"(other)"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"student": "who"}, "no column 'who'"),
        ({"analyses": [{"name": "a", "mean": "height"}]}, "no column 'height'"),
        ({"epsilon": 0}, "epsilon must be"),
        ({"k": 2000}, "needs 4000 real students"),
    ],
)
def test_bad_settings_are_named(real, settings, message):
    with pytest.raises(BadInput, match=message):
        TableSynthesiser(**settings).fit(real)

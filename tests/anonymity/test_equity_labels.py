"""Recoding keeps what a file says about each equity group, and spares the columns that the question needs."""

import numpy as np
import pandas as pd
import pytest

from campusgate.anonymity.recoding.privacy_model import Demands
from campusgate.anonymity.recoding.recoder import Recoder
from campusgate.errors import BadInput
from tests.releases.weekly_feed import EQUITY, Feed

SIZES = {"White": 2600, "Asian": 300, "Black": 180, "Native": 24, "Pacific": 4}
RECORDS = {"kind": "records", "sensitive": "passed"}


def college(seed=0):
    random = np.random.default_rng(seed)
    race = np.repeat(list(SIZES), list(SIZES.values()))
    size = len(race)
    score = random.normal(600 - 60 * (race == "Black"), 80).round(-1)
    return pd.DataFrame(
        {
            "student_id": [f"S{number:05}" for number in range(size)],
            "race": race,
            "sex": random.choice(["F", "M"], size, p=[0.2, 0.8]),
            "campus": random.choice(list("ABCDEFGH"), size),
            "year": random.integers(2000, 2016, size),
            "score": score.astype(int),
            "passed": (random.random(size) < (score - 300) / 500).astype(int),
        }
    )


@pytest.mark.parametrize("recoding", ["global", "local"])
@pytest.mark.parametrize("seed", range(3))
def test_every_group_of_k_keeps_its_label_and_its_rate(recoding, seed):
    table = college(seed)
    columns = ["race", "sex", "campus", "year", "score"]
    recoder = Recoder(quasi_identifiers=columns, sensitive=["passed"], equity=["race", "sex"], recoding=recoding)
    released = recoder.fit_transform(table)
    assert released.value_counts(columns).min() >= 10 and "Pacific" not in set(released["race"])
    for name, group in [("sex", "F"), *(("race", race) for race in SIZES if race != "Pacific")]:
        real, shown = (rows["passed"][rows[name] == group] for rows in (table, released))
        assert len(shown) >= 0.9 * len(real)
        assert len(real) < 100 or abs(shown.mean() - real.mean()) <= 0.02
    # The 24 do not cost everyone else all their detail.
    assert (released[["campus", "year", "score"]] != "*").any(axis=1).mean() > 0.9


@pytest.mark.parametrize("recoding", ["global", "local"])
def test_suppression_does_not_fall_on_a_group_that_is_not_listed(recoding):
    """A fifth of the disabled students live alone in their towns."""
    table = pd.DataFrame({"town": list("AB") * 1000, "disability": ["Y"] * 45 + ["N"] * 1900 + ["Y"] * 55})
    table.loc[:19, "town"] = [f"town {letter}" for letter in "abcdefghijklmnopqrst"]
    released = Recoder(quasi_identifiers=["town"], equity=["disability"], recoding=recoding).fit_transform(table)
    assert table.loc[released.index, "disability"].eq("Y").sum() >= 95


def test_no_column_is_erased_for_everyone_so_that_minorities_keep_their_labels():
    """Each group has over 100 students, but 11 are Asian, disabled and women, and they are of all ages."""
    table = Feed(1850).students
    released = Recoder(quasi_identifiers=[*EQUITY, "age"], sensitive=["passed"], equity=EQUITY).fit_transform(table)
    assert released.value_counts([*EQUITY, "age"]).min() >= 10
    has_age = released["age"] != "*"
    # If only a stratum's oldest students lost their age, the others would make it look young.
    assert has_age.mean() > 0.8 and has_age.groupby([released[name] for name in EQUITY]).nunique().max() == 1
    for name in EQUITY:
        assert (released[name].value_counts() / table[name].value_counts()).min() >= 0.9


def test_an_exact_column_is_never_generalised():
    table = college()
    free, exact = (
        Recoder(quasi_identifiers=["campus", "year", "score"], exact=names, demands=Demands(k=15)).fit_transform(table)
        for names in ([], ["score"])
    )
    assert not free["score"].str.isdigit().all()
    assert exact["score"].equals(table["score"][exact.index].astype("str"))


@pytest.mark.slow
def test_declared_analyses_choose_which_column_gives_way(institution):
    institution.set_policy(protect=[], equity=[])
    sources = institution.sources(students=college().drop(columns=["race", "sex"]))
    for name in ("campus", "year"):
        analyses = [{"name": "rates", "by": name, "rate": "passed"}]
        spec = RECORDS | {"quasi_identifiers": ["campus", "year", "score"], "analyses": analyses}
        released = institution.run(sources, spec).candidate.read("records")
        assert set(released[name]) == set(college()[name].astype("str"))


def test_a_lost_label_is_never_called_a_little_blurring(institution):
    """No Native student passed, so their label would give each one's result away."""
    table = college()
    table.loc[table["race"] == "Native", "passed"] = 0
    institution.set_policy(recipients={"lab": {"disclose": ["race"]}}, protect=[])
    release = institution.run(institution.sources(students=table), RECORDS | {"quasi_identifiers": ["race"]})
    summary = release.candidate.contents.summary
    assert {"White", "Asian"} <= set(release.candidate.read("records")["race"]) - {"Native"}
    assert "lost their labels" in summary and "%" not in summary and "Native" not in summary
    assert "`kind: statistics`" in release.result("anonymity").summary


@pytest.mark.slow
def test_exact_columns_that_cannot_leave_name_the_kinds_that_can(institution):
    institution.set_policy(protect=[], equity=[])
    sources = institution.sources(students=college().drop(columns=["race", "sex"]))
    spec = RECORDS | {"quasi_identifiers": ["campus", "year", "score"]}
    refused = institution.run(sources, spec | {"exact": ["year", "score"]}).result("anonymity")
    assert refused.verdict == "fail" and "out of `exact`" in refused.remedy and "`kind: extract`" in refused.remedy
    assert institution.run(sources, spec | {"exact": ["year"]}).state == "awaiting_approval"
    with pytest.raises(BadInput, match="did you mean 'score'"):
        institution.run(sources, spec | {"exact": ["scores"]})

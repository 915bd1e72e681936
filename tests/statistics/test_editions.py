"""Statistics beside what the recipient already holds, and real rows beside statistics."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from campusgate.gates.shared import prior_releases
from tests.statistics.helpers import BOOK, cell, cohort, published, run
from tests.statistics.reader import narrowest_small_count, students_given_away

RECORDS = {"kind": "records", "quasi_identifiers": ["field"], "sensitive": ["passed"]}


def edition(students, release, analysis=BOOK):
    return students, release.candidate.read(analysis["name"]), analysis["by"]


def corrected(students):
    return students.assign(passed=students["passed"].mask(students.index == 0, 1 - students["passed"]))


def moved(students):
    return students.assign(field=students["field"].mask(students.index == 0, "dance"))


def one_more(students):
    return pd.concat([students, cohort(1, first_id=9000)], ignore_index=True)


def next_year(students):
    return pd.concat([students.iloc[150:], cohort(150, seed=1, first_id=9000)], ignore_index=True)


SLOW_CHANGES = [pytest.param(own, marks=pytest.mark.slow) for own in (pd.DataFrame.copy, moved, one_more, next_year)]


@pytest.mark.parametrize("change", [corrected, *SLOW_CHANGES])
def test_a_later_edition_publishes_and_gives_nobody_away(institution, change):
    before = cohort()
    after = change(before)
    editions = [edition(students, published(institution, students)) for students in (before, after)]
    assert students_given_away(editions) == []
    assert narrowest_small_count(after, [editions[1][1:]]) >= 4
    assert editions[1][1]["passed_rate"].count() >= editions[0][1]["passed_rate"].count() // 2
    if change is pd.DataFrame.copy:
        pd.testing.assert_frame_equal(editions[0][1], editions[1][1])


@pytest.mark.slow
def test_a_whole_is_fitted_to_its_parts(institution):
    students = cohort().assign(campus=np.resize(["north", "south"], 600))
    students.loc[0, "campus"] = "abroad"
    analysis = {"name": "book", "by": ["field"], "rate": "passed"}
    editions = []
    for campuses in (["north"], ["south"], ["north", "south", "abroad"]):
        release = published(institution, students, analysis, where={"campus": campuses})
        editions.append(edition(students[students["campus"].isin(campuses)], release, analysis))
    assert students_given_away(editions) == []
    assert editions[-1][1]["passed_rate"].count() == 3


@pytest.mark.slow
def test_a_table_is_fitted_to_records(institution):
    students = cohort()
    institution.publish(institution.run(institution.sources(students=students), RECORDS))
    later = one_more(students)
    table = published(institution, later, {"name": "book", "by": "field", "rate": "passed"}).candidate.read("book")
    for field in (later["field"].iloc[-1], "Total"):
        assert cell(table, field=field)[["students", "passed_rate"]].isna().all()
    assert table["passed_rate"].count() == 3


@pytest.mark.slow
def test_records_are_compared_with_a_table_that_the_recipient_holds(institution, monkeypatch):
    students = cohort()
    book = published(institution, students)
    assert institution.run(institution.sources(students=students), RECORDS).result("anonymity").verdict == "pass"

    later = one_more(students)
    fitted = institution.run(institution.sources(students=later), RECORDS)
    assert fitted.state == "awaiting_approval"
    assert later["student_id"].iloc[-1] not in set(pd.read_parquet(fitted.candidate.crosswalk)["student_id"])

    forgetful = SimpleNamespace(**vars(prior_releases) | {"for_differencing": lambda _: []})
    monkeypatch.setattr("campusgate.kinds.records.build.prior_releases", forgetful)
    result = institution.run(institution.sources(students=later), RECORDS).result("anonymity")
    assert result.verdict == "fail"
    assert book.id in result.summary


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_random_linked_tables_and_editions_withstand_both_readers(institution, seed):
    random = np.random.default_rng(seed)
    before = cohort(int(random.integers(60, 500)), seed)
    before["passed"] = (random.random(len(before)) < random.choice([0.05, 0.5, 0.9])).astype(int)
    kept = before.iloc[random.choice([0, 1, 3, 40]) :]
    after = pd.concat([kept, cohort(int(random.choice([1, 2, 30])), seed + 100, 9000)], ignore_index=True)
    analyses = [BOOK, {"name": "other", "by": ["race", "gender"], "rate": "passed"}]
    editions = []
    for students in (before, after):
        release = run(institution, students, *analyses)
        if release.state == "blocked":
            assert "No figure" in release.result("anonymity").summary
            continue
        institution.publish(release)
        own = [edition(students, release, analysis) for analysis in analyses]
        assert narrowest_small_count(students, [table[1:] for table in own]) >= 4
        editions += own
    assert editions
    assert students_given_away(editions) == []

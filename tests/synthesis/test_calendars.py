"""Pathways from exports with summers, and with students who were under way when the export begins."""

import pandas as pd
import pytest

from campusgate import releases
from campusgate.errors import BadInput
from campusgate.kinds.pathways.evidence import real_histories
from campusgate.kinds.pathways.histories import read_histories
from campusgate.kinds.pathways.short_terms import short_seasons, skipped_terms

NAMED = [f"{year}{season}" for year in (2021, 2022, 2023, 2024) for season in ("SP", "SU", "FA")][1:]
BANNER = [f"{year}{season}" for year in range(2021, 2026) for season in ("10", "20", "30")][2:13]
RELEASE = {
    "kind": "pathways",
    "attributes": ["status"],
    "exit": {"column": "status", "values": "graduated"},
    "terms": 4,
}


def college(calendar, intake=300):
    """The export begins with a summer. Students enter each fall, never stop out, and graduate after four main terms.

    A quarter of them attend in summer, and those graduate in the summer after their fourth.
    """
    rows = []
    for entry in (-2, 1, 4, 7, 10):
        for number in range(intake * (3 if entry < 0 else 1)):
            places = [entry + step for step in (range(6) if number % 4 == 0 else (0, 1, 3, 4))]
            rows += [
                (f"S{entry}-{number}", calendar[place], "graduated" if place == places[-1] else "enrolled")
                for place in places
                if 0 <= place < len(calendar)
            ]
    terms = pd.DataFrame(rows, columns=["student_id", "term", "status"])
    return {"students": terms[["student_id"]].drop_duplicates(), "student_terms": terms}


def loaded(institution, calendar, **options):
    spec = institution.spec(institution.sources(**college(calendar)), RELEASE | options, term_order=calendar)
    release = releases.request(spec, institution.workspace)
    releases.ingest(release)
    return release


@pytest.mark.slow
@pytest.mark.parametrize("calendar", [NAMED, BANNER], ids=["named", "numbered"])
def test_entrants_who_never_stop_out_give_pathways_of_four_terms_with_no_gap(institution, calendar):
    release = loaded(institution, calendar)
    releases.check(release, "quality")
    releases.build(release)
    # The first fall has 900 students who were under way, and 300 new ones who cannot be told from them.
    real = real_histories(release.candidate)
    assert set(real.students["student_id"].str.partition("-")[0]) == {"S4", "S7", "S10"}
    invented = release.candidate.read("student_terms")
    by_student = invented.groupby("student_id")["term"]
    assert (by_student.size() == 4).mean() > 0.95
    assert (by_student.size() < by_student.max()).mean() < 0.03
    assert "such as summers, are not counted" in (release.candidate.outgoing / "datasheet.md").read_text()


def test_a_degree_in_summer_counts_in_the_spring_before(institution):
    terms = read_histories(loaded(institution, NAMED).context()).student_terms
    cohort = terms[terms["student_id"].str.startswith("S1-")].groupby("student_id")["status"].agg(tuple)
    assert cohort.value_counts().to_dict() == {("enrolled", "enrolled", "enrolled", "graduated"): 300}


@pytest.mark.parametrize(
    ("options", "skipped"),
    [({"skip_terms": []}, []), ({"skip_terms": "2022*"}, NAMED[2:5]), ({"epsilon": 4}, NAMED[::3])],
)
def test_the_spec_or_the_codes_can_say_which_terms_do_not_count(institution, options, skipped):
    assert skipped_terms(loaded(institution, NAMED, **options).context()) == skipped


def test_the_students_do_not_decide_a_private_calendar(institution):
    with pytest.raises(BadInput, match=r"202130, 202230, 202330, 202430\. List .* `skip_terms`"):
        skipped_terms(loaded(institution, BANNER, epsilon=4).context())


@pytest.mark.parametrize(
    ("sizes", "short"),
    [
        ({"2228": 100, "2231": 90, "2235": 20, "2238": 80, "2241": 75, "2245": 15}, {"5"}),
        ({"20141": 100, "20143": 90, "20144": 9, "20145": 30, "20146": 20, "20151": 80}, {"4", "5", "6"}),
        ({"FA22": 100, "WI23": 10, "SP23": 90, "SU23": 30}, {"WI", "SU"}),
        ({"2022FA": 100, "2023SP": 95, "2023SU": 85, "2023FA": 100}, set()),
        ({"2022FA": 100, "2023SP": 50, "2023FA": 20, "2024SP": 5}, set()),
        ({"2013B": 47, "2013J": 88, "2014B": 78, "2014J": 113}, set()),
        ({"1": 100}, set()),
        ({}, set()),
    ],
)
def test_short_seasons_are_told_from_full_ones_and_from_a_cohort_that_dwindles(sizes, short):
    assert short_seasons(pd.Series(sizes, dtype=float)) == short

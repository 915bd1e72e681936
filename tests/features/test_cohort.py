import numpy as np
import pandas as pd
import pytest

from campusgate import releases
from campusgate.errors import BadInput
from campusgate.kinds.features.cohort import select_cohort

TERMS = ["2023FA", "2024SP", "2024FA", "2025SP"]
STUDENTS = pd.DataFrame({"student_id": list("abcdef"), "gender": list("FMFMFM"), "hs_gpa": [3.1, 2, 4, 3, 2.5, 3.3]})
ENROLMENTS = pd.DataFrame(
    {"student_id": list("abcdef"), "term": "2024SP", "course": list("XXXYYY"), "score": [50, 60, 70, 10, 20, None]}
)
ACTIVITY = ENROLMENTS.drop(columns="score").assign(day=[0, 1, 2, 3, 30, 5], activity_type="quiz", count=2)
GPA = {"a": [1.5, 9, 4, 3], "b": [2.5, 9, 2, None], "c": [None, 9, 3, 3], "d": [3, 9, None, None], "e": [1, 9, 1, 1]}
STUDENT_TERMS = pd.DataFrame(
    [(who, term, gpa) for who, own in GPA.items() for term, gpa in zip(TERMS, own, strict=True) if gpa],
    columns=["student_id", "term", "gpa"],
)
ABOVE = {"column": "score", "above": "class_median"}
NEXT_YEAR = {"column": "gpa", "above": "class_median", "next_terms": 2}


@pytest.fixture
def select(institution):
    institution.set_policy(outcomes=["score", "gpa", "Target", "G3"])

    def select(tables=None, sources=None, **keys):
        everything = {"enrollments": ENROLMENTS, "activity": ACTIVITY, "student_terms": STUDENT_TERMS}
        sources = sources or institution.sources(**(tables or {"students": STUDENTS} | everything))
        spec = institution.spec(sources, {"kind": "features", "target": ABOVE} | keys, term_order=TERMS)
        release = releases.request(spec, institution.workspace)
        releases.ingest(release)
        return select_cohort(release.context())

    return select


def by_student(cohort, column):
    return dict(zip(cohort.students, cohort.features.join(cohort.targets)[column], strict=True))


def test_success_is_above_the_median_of_the_whole_class(select):
    cohort = select()
    assert by_student(cohort, "score") == {"a": 0, "b": 0, "c": 1, "d": 0, "e": 1}
    assert cohort.left_out == {"the target is missing": 1}
    assert by_student(select(where={"gender": "M"}), "score") == {"b": 0, "d": 0}


def test_next_years_gpa_is_the_mean_of_later_terms(select):
    assert by_student(select(target=NEXT_YEAR), "gpa") == {"a": 1, "b": 0, "c": 0, "e": 0}
    with pytest.raises(BadInput, match="followed by 3 more"):
        select(target=NEXT_YEAR | {"next_terms": 3})


def test_the_papers_features_come_from_the_window_and_from_earlier_terms(select):
    cohort = select(weeks=2, features=["clicks", "time"], columns=["HS_GPA", "gpa"])
    assert list(cohort.features) == ["clicks_quiz", "total_clicks", "hs_gpa", "previous_gpa"]
    assert by_student(cohort, "total_clicks") == {"a": 2, "b": 2, "c": 2, "d": 2, "e": 0}
    np.testing.assert_equal(cohort.features["previous_gpa"].tolist(), [1.5, 2.5, np.nan, 3, 1])
    assert cohort.notes == ["Time on task is left out, because the activity has no times of day."]
    assert set(cohort.meanings) == {*cohort.features, "score"}


def test_time_on_task_comes_by_default_where_a_class_has_times(select):
    timed = ENROLMENTS.drop(columns="score").iloc[[0, 0, 3]].assign(activity_type="quiz")
    timed["time"] = ["2024-01-08 09:00:00", "2024-01-08 09:10:00", "2024-01-09 00:00:00"]
    tables = {"students": STUDENTS, "enrollments": ENROLMENTS, "activity": timed}
    cohort = select(tables, weeks=1, term_starts={"2024SP": "2024-01-08"})
    np.testing.assert_equal(cohort.features["total_minutes"].tolist(), [10, 0, 0, np.nan, np.nan])


def test_a_plain_table_needs_no_ids_and_sends_no_outcome_as_a_feature(select):
    plain = pd.DataFrame({"Sex": [0, 1, 0], "Age": [18, 19, 30], "passed": 1, "Target": ["Graduate", "Dropout", None]})
    target = {"column": "Target", "positive": ["graduate", "Enroled"]}
    cohort = select({"students": plain}, table="students", target=target)
    assert (list(cohort.features), cohort.targets["Target"].tolist()) == (["Age"], [1, 0])
    assert "Enroled" in cohort.notes[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"table": "students", "weeks": 2}, "`weeks` applies to activity"),
        ({"table": "students", "cohort": {"active_only": True}}, "active_only` applies to activity"),
        ({"columns": "sex"}, "is protected"),
        ({"columns": "score"}, "is an outcome"),
        ({"columns": "student_id"}, "identifies a row"),
        ({"target": "score"}, "not all yes or no"),
        ({"target": {"column": "score", "positive": "Graduat"}}, "Check the spelling"),
        ({"target": [ABOVE, {"column": "score", "at_least": 50}]}, "two targets"),
        ({"target": ABOVE | {"at_least": 50}}, "only one of"),
    ],
)
def test_keys_that_cannot_be_honoured_are_refused(select, keys, message):
    with pytest.raises(BadInput, match=message):
        select(**keys)


def test_activity_that_matches_no_enrolment_is_refused(select):
    with pytest.raises(BadInput, match="spell student_id, term and course alike"):
        select({"enrollments": ENROLMENTS, "activity": ACTIVITY.assign(course="x")})


def test_a_mark_becomes_a_target_in_the_uci_table(select, real_data):
    path = real_data / "uci_student" / "student-por.csv"
    sources = [{"format": "table", "table": "students", "path": str(path)}]
    cohort = select(sources=sources, table="students", target={"column": "G3", "at_least": 10})
    assert cohort.features.shape == (649, 31)
    assert cohort.targets["G3"].sum() == (pd.read_csv(path, sep=";")["G3"] >= 10).sum()


def test_a_class_with_no_log_or_a_cut_one_is_not_taken_for_idle(select):
    ids = [f"s{number}" for number in range(20)]
    days = {"whole": [0, 27], "cut": [0, 9], "unlogged": []}
    enrolments = pd.DataFrame(
        [(id, "2024SP", course, at) for at, id in enumerate(ids) for course in days],
        columns=["student_id", "term", "course", "score"],
    )
    activity = pd.DataFrame(
        [(id, "2024SP", course, day) for id in ids[1:] for course in days for day in days[course]],
        columns=["student_id", "term", "course", "day"],
    )
    cohort = select({"enrollments": enrolments, "activity": activity}, weeks=4)
    assert set(cohort.keys["course"]) == {"whole"}
    assert by_student(cohort, "clicks_activity") == dict.fromkeys(ids, 2) | {"s0": 0}
    assert list(cohort.left_out.values()) == [40]


def test_a_result_of_the_same_course_is_no_feature_unless_it_is_listed(select):
    tables = {"enrollments": ENROLMENTS.assign(exam_mark=[40, 55, 70, 5, 30, 90], prior_mark=[45, 50, 80, 9, 20, 70])}
    assert list(select(tables, table="enrollments").features) == ["prior_mark"]
    assert list(select(tables, table="enrollments", columns=["exam_mark"]).features) == ["exam_mark"]

from collections import defaultdict
from statistics import mean, pvariance

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from campusgate.features.engagement import engagement_features

COLUMNS = ["student_id", "term", "course", "activity_type", "item", "day", "count"]


def slow_twin(rows, weeks):
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in rows if weeks is None or row[5] < 7 * weeks]
    by_enrolment = defaultdict(list)
    for row in rows:
        by_enrolment[row["student_id"], row["term"], row["course"]].append(row)
    expected = {}
    for (student, term, course), own in by_enrolment.items():
        active, runs = {row["day"] // 7 for row in own}, []
        for week in sorted(active):
            if week - 1 not in active:
                runs.append(0)
            runs[-1] += 1
        found = {"blocks": len(runs), "block_min": min(runs), "block_max": max(runs)}
        found |= {"block_mean": mean(runs), "block_variance": pvariance(runs)}
        for kind in {row["activity_type"] for row in rows}:
            mine = [row for row in own if row["activity_type"] == kind]
            offered = {r["item"] for r in rows if (r["term"], r["course"], r["activity_type"]) == (term, course, kind)}
            found[f"clicks_{kind}"] = sum(row["count"] for row in mine)
            found[f"sessions_{kind}"] = len(mine)
            found[f"coverage_{kind}"] = 100 * len({row["item"] for row in mine}) / len(offered) if mine else 0
        expected[student, term, course] = found
    return expected


def computed(rows, weeks, timed=False):
    connection = duckdb.connect()
    connection.register("given", pd.DataFrame(rows, columns=COLUMNS))
    when = "NULL::INT AS day, day::TIMESTAMP AS time" if timed else "day, NULL::TIMESTAMP AS time"
    connection.execute(f"CREATE TABLE activity AS SELECT * EXCLUDE (day), {when} FROM given")
    connection.execute("CREATE TABLE enrollments AS SELECT DISTINCT student_id, term, course FROM given")
    return engagement_features(connection, weeks).to_dict("index")


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for enrolment, features in expected.items():
        assert found[enrolment] == pytest.approx(features)


letters = st.sampled_from
row = st.tuples(
    letters("abc"),
    letters("12"),
    letters("XY"),
    letters(["quiz", "page"]),
    letters("ijk"),
    st.integers(-20, 60),
    st.integers(1, 9),
)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(row, min_size=1, max_size=60), st.sampled_from([None, 1, 4]))
def test_features_equal_the_slow_twin(rows, weeks):
    assert_same(computed(rows, weeks), slow_twin(rows, weeks))


def test_features_of_the_sample_university_equal_the_slow_twin(university):
    activity = university.activity
    rows = activity[activity["student_id"].isin(university.students["student_id"][:60])][COLUMNS].to_numpy().tolist()
    assert_same(computed(rows, None), slow_twin(rows, None))


def test_coverage_counts_each_of_hundreds_of_items_once():
    opened = {"a": range(200), "b": [0, 63, 64, 127, 128, 199] * 2}
    rows = [(student, "1", "X", "page", f"{item:03}", 0, 1) for student, items in opened.items() for item in items]
    found = computed(rows, None)
    assert [found[student, "1", "X"]["coverage_page"] for student in opened] == [100, 3]


def test_timed_events_on_one_item_and_day_are_one_session():
    times = ["2024-09-02 09:00", "2024-09-02 17:00", "2024-09-20 08:00"]
    found = computed([("a", "1", "X", "quiz", "i", time, 1) for time in times], None, timed=True)["a", "1", "X"]
    assert (found["clicks_quiz"], found["sessions_quiz"], found["blocks"]) == (3, 2, 2)

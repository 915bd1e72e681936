from datetime import date

import duckdb
import numpy as np
import pandas as pd
import pytest

from campusgate.errors import BadInput
from campusgate.features.engagement import activity_features

START = pd.Timestamp("2024-09-02")


def events(count=3000, days=(0, 60), seed=0, kinds=("quiz", "page")):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "student_id": random.integers(0, 40, count).astype(str),
            "activity_type": random.choice(kinds, count),
            "item": random.integers(0, 10 * days[1], count).astype(str),
            "time": START + pd.to_timedelta(random.integers(days[0] * 86400, days[1] * 86400, count), "s"),
        }
    )


def features(rows, weeks=2, starts=None, timed=True):
    connection = duckdb.connect()
    connection.register("given", rows)
    when = "NULL::INT AS day, time" if timed else "time::DATE - DATE '2024-09-02' AS day, NULL::TIMESTAMP AS time"
    connection.execute(f"""
        CREATE TABLE activity AS SELECT * EXCLUDE (time), {when}, 'T' AS term, 'C' AS course, 1 AS count FROM given;
        CREATE TABLE enrollments AS SELECT range::VARCHAR AS student_id, 'T' AS term, 'C' AS course FROM range(40)""")
    return activity_features(connection, weeks, starts)


def visits(*rows):
    found = pd.DataFrame(rows, columns=["student_id", "activity_type", "time"]).assign(item="i")
    return found.assign(time=pd.to_datetime(found["time"]))


@pytest.mark.parametrize(("starts", "timed"), [(None, True), ({"T": date(2024, 9, 2)}, True), (None, False)])
def test_nothing_after_the_window_reaches_a_feature(starts, timed):
    early = pd.concat([events(days=(0, 14)), visits(("1", "quiz", "2024-09-15 23:59"))])
    late = pd.concat([events(days=(14, 90), seed=1, kinds=("quiz", "exam")), visits(("1", "quiz", "2024-09-16 00:00"))])
    found = features(pd.concat([early, late]), starts=starts, timed=timed)
    pd.testing.assert_frame_equal(found, features(early, starts=starts, timed=timed))
    assert found["total_clicks"].sum() == len(early)
    assert ("total_minutes" in found) == timed


@pytest.mark.parametrize("when", ["1970-01-01 00:01", "2024-07-01 10:00", "2024-08-30 10:00"])
def test_a_stray_early_event_does_not_move_the_window(when):
    clean, strayed = features(events()), features(pd.concat([events(), visits(("0", "page", when))]))
    pd.testing.assert_series_equal(clean["total_clicks"].drop("0"), strayed["total_clicks"].drop("0"))
    assert "term_starts" in clean.attrs["notes"][0]


def test_a_declared_start_sets_the_window():
    rows = events()
    found = features(rows, starts={"T": date(2024, 9, 2), "T/C": date(2024, 9, 9)})
    assert found["total_clicks"].sum() == (rows["time"] < "2024-09-23").sum()
    assert found.attrs["notes"] == []
    with pytest.raises(BadInput, match="choose from T"):
        features(rows, starts={"2024FA": date(2024, 9, 2)})


def test_time_on_task_runs_to_the_next_event_unless_the_student_left():
    rows = visits(
        ("a", "page", "2024-09-02 09:00"),
        ("b", "page", "2024-09-02 09:01"),
        ("a", "quiz", "2024-09-02 09:05"),
        ("a", "page", "2024-09-02 09:35"),
        ("a", "quiz", "2024-09-02 10:06"),
    )
    found = features(rows)[["minutes_page", "minutes_quiz", "total_minutes"]]
    assert found.to_numpy().tolist() == [[5, 30, 35], [0, 0, 0]]


def test_dates_in_a_column_of_times_give_no_time_on_task():
    assert "total_minutes" not in features(events().assign(time=lambda rows: rows["time"].dt.normalize()))


def test_small_batches_and_parts_give_the_same_features(monkeypatch):
    whole = features(events(), None)
    monkeypatch.setattr("campusgate.features.usage.BATCH_ROWS", 100)
    monkeypatch.setattr("campusgate.features.usage.SORTED_ROWS", 1000)
    pd.testing.assert_frame_equal(features(events(), None), whole)


def test_a_window_needs_dates():
    with pytest.raises(BadInput, match="no `day` or `time`"):
        features(events().assign(time=pd.NaT))

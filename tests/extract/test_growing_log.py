"""A weekly feed of a log that grows goes out under its standing approval, and one that is faulty does not."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from campusgate import releases
from campusgate.ledger.events import HeldForVotes
from campusgate.releases.approval.standing import today
from tests.extract.vendor import IDS

ROWS_A_DAY = [60] * 7 + [66] * 7 + [30] * 7 + [55] * 35


def log(weeks, clock):
    random = np.random.default_rng(0)
    days = np.repeat(np.arange(len(ROWS_A_DAY)), ROWS_A_DAY)
    rows = pd.DataFrame({"student_id": np.resize(IDS, len(days)), "item": random.integers(50, size=len(days))})
    rows[clock] = days if clock == "day" else pd.Timestamp("2024-09-02 10:00") + pd.to_timedelta(days, "D")
    return rows[days < 7 * weeks].assign(term="2027SP", course="ART1")


@pytest.fixture(params=["day", pytest.param("time", marks=pytest.mark.slow)])
def clock(request):
    return request.param


@pytest.fixture
def send(vendor, clock):
    """The first week has a standing approval."""
    vendor.agree({"protect": []}, identified=True, tables={"activity": [clock, "item", "course"]})

    def send(activity, columns=(clock, "item")):
        return vendor.extract(vendor.sources(activity=activity), tables={"activity": list(columns)})

    first = send(log(1, clock))
    for reviewer in ("ben", "cai"):
        releases.approve(first, vendor.keys[reviewer], "Weekly", until=today() + timedelta(days=90))
    return send


def why_held(release):
    assert release.state == "awaiting_approval"
    return " ".join(release.record.require(HeldForVotes).reasons)


def test_further_weeks_need_no_votes_unless_the_last_is_doubled(send, clock):
    assert send(log(2, clock)).state == "approved"
    quiet_week_twice = pd.concat([log(3, clock), log(3, clock).tail(7 * 30)])
    assert "repeat another" in why_held(send(quiet_week_twice))
    assert send(log(8, clock)).state == "approved"


@pytest.mark.slow
def test_doubled_rows_a_flood_a_new_term_and_a_new_column_wait_for_people(send, clock):
    assert "rows in activity.parquet has gone from 420 to 2,184" in why_held(send(pd.concat([log(3, clock)] * 2)))
    second_week = log(2, clock).tail(7 * 66)
    flood = pd.concat([log(2, clock), second_week.assign(item=second_week["item"] + 50)])
    assert "rows of activity from 420 to 1,344" in why_held(send(flood))
    assert "rows of activity" in why_held(send(pd.concat([log(1, clock), log(1, clock).assign(term="2026FA")])))
    assert "New columns: course" in why_held(send(log(2, clock), [clock, "item", "course"]))

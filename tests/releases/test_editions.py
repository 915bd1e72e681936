"""Editions of records and of features hold back changes, not students."""

import numpy as np
import pandas as pd
import pytest

from campusgate import releases
from campusgate.errors import Refused
from tests.institution import cli, verdicts
from tests.releases.weekly_feed import EQUITY, FEED, Feed, allow_feed, rows_by_student

BY_GENDER = {"kind": "records", "quasi_identifiers": ["gender"], "sensitive": ["passed"]}
FEATURES = {"kind": "features", "table": "students", "target": "passed"}


@pytest.fixture
def run(institution):
    allow_feed(institution)
    return lambda students, spec=BY_GENDER, **settings: institution.run(
        institution.sources(students=students), spec, **settings
    )


def sheet(release):
    return (release.candidate.outgoing / "datasheet.md").read_text()


def opt_out(institution, *ids):
    (institution.folder / "out.csv").write_text("\n".join(["student_id", *ids]) + "\n")
    allow_feed(institution, opt_outs=str(institution.folder / "out.csv"))


@pytest.mark.slow
@pytest.mark.parametrize("recoding", ["global", "local"])
def test_a_weekly_feed_keeps_its_labels_and_its_groups(institution, run, recoding):
    feed = Feed(1850)
    spec = FEED | {"recoding": recoding, "quasi_identifiers": EQUITY}
    editions = []
    for _ in range(6):
        release = run(feed.students, spec)
        assert release.state in {"awaiting_approval", "nothing_new_yet"}
        if release.state == "awaiting_approval":
            institution.publish(release)
            editions.append(rows_by_student(release))
        missing = ~feed.students["student_id"].isin(editions[-1].index)
        assert max(missing.groupby(feed.students[name]).mean().max() for name in EQUITY) <= 0.1
        feed.advance(12)
    first, last = editions[0], editions[-1]
    stayed = first.index.intersection(last.index)
    assert len(editions) >= 2 and len(last.index.difference(first.index)) >= 10
    assert first.loc[stayed, EQUITY].equals(last.loc[stayed, EQUITY])
    # Nobody who is still enrolled is ever dropped.
    assert not first.index.difference(last.index).isin(feed.students["student_id"]).any()


def test_too_little_change_ends_as_nothing_new_yet(institution, run, roster):
    first = run(roster)
    institution.publish(first)
    done = cli("run", institution.spec(institution.sources(students=roster.iloc[3:]), BY_GENDER))
    assert done.exit_code == 0 and "nothing new yet" in done.stdout and first.id in done.stdout
    release = releases.Release(first.ledger.records()[-1].id)
    releases.build(release)
    assert release.state == "nothing_new_yet" and not release.candidate.outgoing.exists()
    with pytest.raises(Refused, match="nothing new yet"):
        releases.publish(release)
    assert releases.verify().problems == []


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_changes_wait_while_others_are_sent(institution, run, roster, format):
    """Thirty women join. One man leaves, and another's result is corrected."""
    table = roster.assign(gender=roster["gender"].replace("M", "=M"))
    spec = BY_GENDER | {"format": format}
    first = run(table.drop(index=range(100, 160, 2)), spec)
    institution.publish(first)
    second = run(table.assign(passed=table["passed"] ^ (table.index == 3).astype(int)).drop(index=1), spec)
    before, after = (rows_by_student(release).drop(columns="code") for release in (first, second))
    assert verdicts(second)["anonymity"] == "pass" and len(after) == 1200
    pd.testing.assert_frame_equal(after.loc[before.index], before)
    assert "fewer than 10 have since been corrected or have left" in sheet(second)


def test_a_student_who_has_left_can_still_opt_out_by_an_old_address(institution, run, roster):
    table = roster.assign(email=roster["student_id"].str.lower() + "@example.edu")
    institution.publish(run(table.head(1150)))
    stayers = table.drop(index=[0, 2])
    second = run(stayers)
    institution.publish(second)
    assert {"S000000", "S000002"} <= set(rows_by_student(second).index)
    opt_out(institution, "nobody@example.edu")
    assert run(stayers).state == "nothing_new_yet"
    opt_out(institution, "S000000@example.edu")
    third = run(stayers)
    gone = rows_by_student(second).index.difference(rows_by_student(third).index)
    assert third.state == "awaiting_approval" and {"S000000", "S000002"} <= set(gone) and 10 <= len(gone) <= 12


def test_outdated_rows_go_only_to_a_recipient_that_has_them(institution, run, roster):
    """The public edition is compared with the lab's, but the public has never had the student who left."""
    institution.publish(run(roster))
    terms = {"destination": str(institution.outbox / "web"), "disclose": ["gender"], "public": True}
    institution.set_policy(recipients={"lab": {"destination": str(institution.outbox)}, "web": terms})
    assert "S000000" not in rows_by_student(run(roster.iloc[1:], recipient="web")).index


def test_linked_rows_change_together(institution, roster):
    allow_feed(institution, linkable=True)
    terms = pd.concat([roster[["student_id", "passed"]].assign(term=term) for term in ("2024FA", "2025SP")])
    spec = BY_GENDER | {"table": "student_terms", "quasi_identifiers": ["term"], "link_rows": True}

    def run(terms):
        return institution.run(
            institution.sources(students=roster[["student_id", "gender"]], student_terms=terms), spec
        )

    first = run(terms.drop(index=range(50)))
    institution.publish(first)
    second = run(terms.drop(index=60))
    before, after = (release.candidate.read("records") for release in (first, second))
    assert second.state == "awaiting_approval" and len(after) == 2400 and len(before.merge(after)) == len(before)


def test_a_groups_newcomers_leave_together_once_a_tenth_of_it_waits(institution, run, roster):
    """Twelve disabled students join a group of 96, and no class gains more than two."""
    table = roster.assign(disability=np.where(roster.index < 108, "Y", "N"), effort=roster.index // 2 % 3)
    table.loc[:107, "passed"] = table.index[:108] // 6 % 2
    spec = BY_GENDER | {"quasi_identifiers": ["gender", "disability", "effort"]}
    first = run(table.iloc[12:], spec)
    institution.publish(first)
    assert run(table.iloc[3:], spec).state == "nothing_new_yet"
    second = run(table, spec)
    before, after = (rows_by_student(release).drop(columns="code") for release in (first, second))
    assert verdicts(second)["anonymity"] == "pass" and len(after) == 1200
    pd.testing.assert_frame_equal(after.loc[before.index], before)
    assert after.drop(before.index)[["gender", "disability", "effort"]].value_counts().to_dict() == {
        ("*", "Y", "*"): 12
    }


def features_by_student(release):
    rows, students = release.candidate.read_linked("features")
    return rows.set_axis(students)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_features_hold_back_changes_and_not_students(institution, run, roster, format):
    """Thirty women join. One man leaves, and another's result is corrected."""
    spec = FEATURES | {"attributes": "gender", "format": format}
    first = run(roster.drop(index=range(100, 160, 2)), spec)
    institution.publish(first)
    later = roster.assign(passed=roster["passed"] ^ (roster.index == 3).astype(int)).drop(index=1)
    second = run(later, spec)
    before, after = (features_by_student(release)[["gender", "passed"]] for release in (first, second))
    assert second.state == "awaiting_approval" and len(after) == 1200
    pd.testing.assert_frame_equal(after.loc[before.index], before)
    assert "fewer than 10 have since been corrected or have left" in sheet(second)
    institution.publish(second)
    assert run(later.drop(index=5), spec).state == "nothing_new_yet"
    assert run(later.assign(effort=later["effort"] * 2), spec).state == "awaiting_approval"
    opt_out(institution, "S000001")
    third = run(later, spec)
    gone = after.index.difference(features_by_student(third).index)
    assert third.state == "awaiting_approval" and "S000001" in gone and 10 <= len(gone) <= 12


@pytest.mark.slow
def test_leavers_whose_rows_are_repeated_keep_their_protected_attribute(institution, roster):
    """Nine leave from each town, all with the least effort. As a group of "(missing)" they would stand out."""
    table = roster.assign(town=roster.index // 2 % 8)
    spec = FEATURES | {"attributes": "town", "columns": "effort"}
    first = institution.run(institution.sources(students=table), spec)
    institution.publish(first)
    stayers = table.drop(index=table[table["effort"] == 0].groupby("town").head(9).index)
    second = institution.run(institution.sources(students=stayers), spec | {"format": "csv"})
    assert len(features_by_student(second)) == 1200 and verdicts(second)["inference"] == "pass"
    assert "(missing)" not in second.result("inference").model_dump_json()
    assert features_by_student(second)["effort"].nunique() > 1


@pytest.mark.slow
def test_features_of_activity_follow_the_new_week_while_three_leavers_stay(institution, university):
    spec = {"kind": "features", "target": "passed"}
    tables = {name: getattr(university, name) for name in ("students", "enrollments", "activity")}
    first = institution.run(institution.sources(**tables), spec)
    institution.publish(first)
    assert institution.run(institution.sources(**tables), spec).state == "nothing_new_yet"
    leavers = university.students["student_id"].head(3)
    later = {name: table[~table["student_id"].isin(leavers)] for name, table in tables.items()}
    later["activity"] = later["activity"].sample(frac=0.97, random_state=0)
    second = institution.run(institution.sources(**later), spec)
    before, after = (features_by_student(release) for release in (first, second))
    assert second.state == "awaiting_approval" and sorted(after.index) == sorted(before.index)
    assert after["sessions"].mean() < before["sessions"].mean()

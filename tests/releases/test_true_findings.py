"""Whole releases that once passed every gate and gave their recipient a false finding."""

import pytest

from campusgate.gates.findings.figures import INTERVAL
from campusgate.gates.findings.study import study_release
from campusgate.sample.transcripts import CALENDAR
from tests.institution import verdicts
from tests.noise import draw_noise
from tests.releases.midfield import BY_FIELD, ENTRANTS, by_race, midfield, odds_ratio
from tests.releases.weekly_feed import EQUITY, FEED, Feed, allow_feed, rows_by_student

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("recoding", ["global", "local"])
@pytest.mark.parametrize("columns", [ENTRANTS, BY_FIELD], ids=["engineering entrants", "everyone by field"])
def test_midfields_races_keep_their_labels_their_rates_and_their_odds(institution, real_data, columns, recoding):
    table = midfield(real_data / "midfield")
    table = table[table["field"] == "14"] if columns is ENTRANTS else table
    institution.set_policy(recipients={"lab": {"disclose": ["gender", "sex", "race"]}}, outcomes=["graduated"])
    spec = {"kind": "records", "quasi_identifiers": columns, "sensitive": "graduated", "recoding": recoding}
    release = institution.run(institution.sources(students=table[["student_id", *columns, "graduated"]]), spec)
    file = release.candidate.read("records")
    races = by_race(table, file)
    assert release.state == "awaiting_approval" and races["labelled"].min() >= 0.9 and races["shift"].max() <= 0.02
    _, low, high = odds_ratio(file)
    assert low < odds_ratio(table)[0] < high < 1
    assert file[columns].nunique().min() > 1


@pytest.mark.parametrize("draw", range(3))
def test_private_pathways_give_the_real_gap_and_ages_or_are_flagged_on_them(institution, university, request, draw):
    draw_noise(request.config, draw)
    sources = institution.sources(students=university.students, enrollments=university.transcripts.grades)
    spec = {"kind": "pathways", "attributes": ["gender", "ethnicity", "age"], "terms": 6, "epsilon": 4}
    release = institution.run(sources, spec, term_order=CALENDAR)
    subjects = ("the share with age above", "the gap in passed between ethnicity Asian and the rest")
    older, gap = (one for one in study_release(release.context()).figures if one.subject.startswith(subjects))
    for figure in (older, gap):
        if figure.change:
            assert verdicts(release)["findings"] == "flag"
        else:
            assert figure.real.value == pytest.approx(figure.released.value, abs=INTERVAL * figure.released.error)


def test_a_weekly_feed_lasts_a_year(institution):
    feed = Feed(1850)
    allow_feed(institution)
    first = None
    for _ in range(52):
        release = institution.run(institution.sources(students=feed.students), FEED)
        if release.state != "nothing_new_yet":
            institution.publish(release)
            held = rows_by_student(release)[FEED["quasi_identifiers"]]
        first = held if first is None else first
        stayed = first.index.intersection(held.index)
        assert held.loc[stayed].equals(first.loc[stayed])
        # A band of ages that was too rare may gain k students and so appear. No other label comes, and none goes.
        assert all(set(held[name]) == set(first[name]) for name in EQUITY) and set(held["age"]) >= set(first["age"])
        missing = ~feed.students["student_id"].isin(held.index)
        assert max(missing.groupby(feed.students[name]).mean().max() for name in EQUITY) <= 0.1
        feed.advance()

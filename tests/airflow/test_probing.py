"""Nothing that a requester sees tells whether one student meets a spec's conditions or none does."""

import logging
import re

import pytest

from campusgate import releases
from campusgate.errors import BadInput
from campusgate.ledger import Ledger
from tests.airflow.test_operators import tasks_of
from tests.institution import cli_json
from tests.prepared import set_policy

KINDS = {
    "statistics": {"analyses": [{"name": "book", "by": ["effort"]}]},
    "records": {"quasi_identifiers": ["effort"]},
    "features": {"table": "students", "columns": ["effort"], "target": "passed"},
    "synthetic": {"columns": ["effort"]},
    "pathways": {},
    "extract": {"agreement": "alerts", "tables": {"students": ["effort"]}},
}
AGREEMENT = {"recipient": "lab", "basis": "school_official", "reference": "1", "purpose": "Alerts"}


class Probe:
    """zoe's specs. The one woman in room R0 is the first student."""

    def __init__(self, site, institution, roster, caplog):
        self.site, self.institution, self.caplog = site, institution, caplog
        self.sources = [
            {"format": "table", "table": table, "path": str(institution.folder / f"{table}.csv")}
            for table in ("students", "enrollments")
        ]
        self.passed = roster["passed"][0]

    def agree(self, **terms):
        agreement = AGREEMENT | {"tables": {"students": ["effort", "gender", "room", "passed"]}} | terms
        set_policy(self.institution, agreements={"alerts": agreement}, emails={"zoe": "zoe@example.edu"})

    def spec(self, kind, where):
        return self.institution.spec(self.sources, {"kind": kind, "where": where} | KINDS[kind], requester="zoe")

    def latest(self):
        return releases.Release(Ledger(self.institution.workspace).records()[-1].id)

    def in_a_dag(self, kind, where):
        """The release, and how each task ended, what was logged and mailed, and what zoe's pages say."""
        from airflow.sdk.exceptions import AirflowFailException, TaskDeferred

        self.caplog.clear()
        self.site.mail.clear()
        seen = []
        with self.caplog.at_level(logging.INFO, "campusgate"):
            for name, task in tasks_of(self.spec(kind, where)).items():
                try:
                    seen.append(f"{name}: {task.execute({'run_id': str(where)})}")
                except (AirflowFailException, TaskDeferred) as ending:
                    seen.append(f"{name}: {ending!r}")
        # The first run loads the exports, and the second finds them loaded, so `sources` logs other lines.
        seen += [text for name, _, text in self.caplog.record_tuples if re.search(r"campusgate\.(?!sources)", name)]
        seen += [mail.subject + mail.html_content for mail in self.site.mail]
        release = self.latest()
        return release, [self.anonymous(text, release) for text in [*seen, *self.pages(release)]]

    def pages(self, release):
        row = re.search(rf"{release.id}.*?</tr>", self.site.pages.get("zoe").text, re.DOTALL)[0]
        return [row, self.site.pages.get("zoe", f"releases/{release.id}").text]

    def anonymous(self, text, release):
        """Without what differs between any two requests, and what zoe wrote herself."""
        return re.sub(rf"{release.id}|\d{{4}}-\d\d-\d\d|[\d:]+ UTC|Only where .*", "", text)

    def one_and_none(self, **where):
        return [where | {"passed": int(passed)} for passed in (self.passed, 1 - self.passed)]


@pytest.fixture
def probe(site, institution, roster, caplog):
    made = Probe(site, institution, roster, caplog)
    made.agree()
    return made


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_dag_ends_alike_for_one_student_and_for_none(probe, kind):
    (one, seen), (none, same) = (probe.in_a_dag(kind, where) for where in probe.one_and_none(room="R0", gender="F"))
    assert seen == same and one.state == "blocked"
    assert "Fewer than 10 students meet the conditions" in seen[-1]
    assert cli_json("show", one.id)[1]["why"].endswith("at least one student does.")
    assert cli_json("show", none.id)[1]["why"].endswith("no student does.")


@pytest.mark.slow
def test_an_agreements_own_conditions_count_and_may_choose_one_student(probe):
    probe.agree(where={"room": ["R0"], "gender": ["F"]})
    (one, seen), (_, same) = (probe.in_a_dag("extract", where) for where in probe.one_and_none())
    assert seen == same and "put the conditions in the agreement" in seen[-1]
    assert one.state == "blocked"
    assert probe.in_a_dag("extract", {})[0].state == "awaiting_approval"


@pytest.mark.slow
def test_a_list_does_not_tell_whether_a_personal_value_occurs(probe):
    rooms = [f"R{number}" for number in range(20)]
    (_, seen), (_, same) = (probe.in_a_dag("statistics", {"room": [last, *rooms]}) for last in ("R99", "R9999"))
    assert seen == same and "value 1 of those listed" in seen[-1]
    assert probe.in_a_dag("statistics", {"effort": [1, 2]})[0].state == "awaiting_approval"


def test_a_command_tells_its_user_the_cause_and_the_requesters_pages_do_not(probe):
    one, none = probe.one_and_none(room="R0", gender="F")
    first = releases.run(probe.spec("statistics", one))
    with pytest.raises(BadInput, match="no row of students is chosen"):
        releases.run(probe.spec("statistics", none))
    assert "/copy" not in probe.pages(first)[-1]  # The form cannot hold a spec with sources of its own.
    seen, same = ([probe.anonymous(page, it) for page in probe.pages(it)] for it in (first, probe.latest()))
    assert seen == same and "Whoever ran it can see why" in seen[-1]

"""Asking in the browser, with the run's tasks called as a worker would call them."""

import re
from types import SimpleNamespace

import pytest
import yaml

from campusgate import releases
from campusgate.config import load_spec
from campusgate.ledger import Ledger
from campusgate.releases.asking.request_service import RequestService
from tests.airflow.site import CHOSEN


@pytest.mark.slow
def test_a_blocked_request_is_changed_and_delivered_after_two_votes(site, institution):
    few = {"where.typed.room": "R1"}
    blocked = site.release(few)
    assert site.pages.get("zoe", f"releases/{blocked.id}").headers["refresh"] == "2"
    site.work()
    assert blocked.state == "blocked"
    assert "Change it and ask again" in site.pages.get("zoe", f"releases/{blocked.id}").text
    again = site.pages.get("zoe", f"releases/{blocked.id}/copy").text
    assert "What to change" in again
    assert 'name="table_1.by" value="gender" checked' in again
    assert ">R1</textarea>" in again
    assert "<script" not in again

    release = site.release({})
    site.work()
    assert "refresh" not in site.pages.get("ben", f"releases/{release.id}").headers
    own, reviewers = (site.pages.get(user, f"releases/{release.id}").text for user in ("zoe", "ben"))
    assert "1,200" in reviewers and "1,200" not in own and "Anonymity" in own
    for reviewer in ("ben", "cai"):
        assert site.pages.vote(reviewer, release).status_code == 303
    site.work()
    site.work()
    assert "table_1.csv" in institution.delivered()
    assert [(mail.to, mail.subject.split(" ", 2)[2]) for mail in site.mail] == [
        (["zoe@example.edu"], "was blocked"),
        (["zoe@example.edu"], "was delivered"),
    ]
    assert releases.verify(institution.workspace).problems == []


def test_a_form_reaches_only_what_is_offered(site, institution):
    assert "You have made no requests yet" in site.pages.get("zoe").text
    assert "closed" not in site.pages.get("zoe", "new").text
    assert site.pages.get("eve", "new").status_code == 403
    assert not re.search("advisor|student_id|Smith", site.form())
    assert site.ask({"token": ""}).status_code == site.ask({}, "ben").status_code == 403
    for forged in (
        {"dataset": "closed"},
        {"dataset": "unlisted"},
        {"recipient": "elsewhere"},
        {"kind": "other"},
        {"variant": "../students"},
        {"table_1.by": ["advisor"]},
        {"where.typed.student_id": "S000001"},
        {"where.listed.gender": "F' OR true --"},
        {"where.typed.gender": "F"},
        {"response": "passed", "terms": ["effort` + `advisor"]},
        {"purpose": " "},
        {"where.to.effort": "three"},
    ):
        assert site.ask(forged).status_code == 409, forged
    assert "“Passed” is both under “Count students by” and" in site.ask({"table_1.by": "passed"}).text
    assert (site.runs, Ledger(institution.workspace).records()) == ([], [])

    spec = site.release({"requester": "ana", "name": "study", "sources": "other.csv", "schedule": "@daily"}).spec
    assert (spec.requester, spec.dataset, spec.schedule) == ("zoe", "records", None)
    assert spec.name.startswith("statistics_records_")


def test_a_request_is_made_once_and_can_be_saved_and_withdrawn(site, tmp_path):
    release = site.release({})
    assert site.release({}).id == release.id
    saved = tmp_path / "saved.yml"
    saved.write_text(site.pages.get("zoe", f"releases/{release.id}/spec").text)
    assert load_spec(saved).release == release.spec.release
    assert "sources" not in yaml.safe_load(saved.read_text())
    for path in ("spec", "copy"):
        assert site.pages.get("eve", f"releases/{release.id}/{path}").status_code == 403
    for user, status in (("ben", 409), ("zoe", 303)):
        from campusgate.airflow.logins import form_token

        token = form_token(release.workspace, user, release.id)
        assert site.post(f"releases/{release.id}/withdraw", {"token": token}, user).status_code == status
    assert release.state == "withdrawn"


def test_each_kind_makes_a_spec_that_copies_back_whole(site, institution):
    service = RequestService(institution.workspace, "zoe")
    asked = {
        "statistics": {"response": ["passed"], "terms": ["effort"], "where.from.effort": ["1"]},
        "records": {"quasi_identifiers": ["effort"], "sensitive": ["passed"]},
        "features": {"target": ["passed"], "columns": ["effort"]},
        "extract": {"tables.students": ["effort"]},
        "pathways": {"attributes": ["effort"]},
        "synthetic": {"columns": ["effort", "passed"]},
    }
    for kind, answers in asked.items():
        assert site.pages.get("zoe", f"new/details?dataset=records&recipient=lab&kind={kind}").status_code == 200
        spec = service.spec(service.form("records", "lab", kind), answers | {"format": ["csv"], "purpose": ["A study"]})
        copied = service.copy(service.request(spec, kind))
        assert (service.spec(copied.form, copied.answers), copied.not_copied) == (spec, [])


def test_a_run_that_is_started_by_hand_has_no_release(site):
    from airflow.sdk.exceptions import AirflowFailException

    from campusgate.airflow.requests import request_dag

    site.release({})
    with pytest.raises(AirflowFailException, match="No request belongs"):
        request_dag().get_task("check").execute({"run_id": "manual", "dag_run": SimpleNamespace(conf=CHOSEN)})


@pytest.mark.slow
def test_a_request_whose_run_could_not_start_shows_so_until_it_is_sent_again(site, institution, monkeypatch):
    def lost_database(run_id, user):
        raise ConnectionError

    with monkeypatch.context() as broken:
        broken.setattr("campusgate.airflow.request_runs.start_run", lost_database)
        assert site.ask({}).status_code == 503
    (record,) = Ledger(institution.workspace).records()
    assert "Its run stopped before the end" in site.pages.get("zoe", f"releases/{record.id}").text
    release = site.release({})
    site.work()
    assert (release.id, releases.status_of(release).name) == (record.id, "awaiting_approval")


def test_the_form_lists_only_values_that_many_students_have(site):
    form = site.form()
    assert 'name="where.listed.gender" value="F"' in form and 'name="where.typed.room"' in form
    assert not re.search(r'value="R\d', form)
    assert site.release({"where.listed.gender": "F"}).spec.release.where == {"gender": ["F"]}


def test_conditions_that_choose_one_student_or_none_are_blocked_alike(site, roster):
    """Otherwise the two pages would tell whether the one woman in room R0 passed."""
    seen = []
    for passed in ("0", "1"):
        release = site.release({"where.typed.room": "R0", "where.listed.gender": "F", "where.listed.passed": passed})
        site.work()
        assert release.state == "blocked"
        page = site.pages.get("zoe", f"releases/{release.id}").text
        seen.append(re.sub(rf"{release.id}|[\d:]+ UTC|passed is \d", "", page))
    assert seen[0] == seen[1] and "under “Which students?”" in seen[0]


@pytest.mark.slow
def test_neither_a_requester_nor_a_log_learns_what_a_blocking_gate_found(site, institution, roster, caplog):
    from airflow.sdk.exceptions import AirflowFailException

    from campusgate.airflow.requests import request_dag

    institution.sources(students=roster.assign(passed=roster["passed"].where(roster["effort"] > 0, 0)))
    asked = {"kind": "records", "quasi_identifiers": "effort", "sensitive": "passed", "where.listed.effort": "0"}
    release = site.release(asked | {"table_1.by": [], "table_1.rate": []})
    with pytest.raises(AirflowFailException) as failure:
        request_dag().get_task("check").execute({"run_id": site.runs[-1]})
    assert "nobody passed" in site.pages.get("ben", f"releases/{release.id}").text
    own = [site.pages.get("zoe", f"releases/{release.id}{path}").text for path in ("", "/copy")]
    assert all("What to change" in page for page in own)
    assert not any("nobody passed" in text for text in [*own, caplog.text, str(failure.value)])

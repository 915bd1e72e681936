"""Runs that a person, an export or the calendar starts."""

import pytest

from campusgate import releases

pytestmark = pytest.mark.live


def test_a_reviewer_who_triggers_a_run_cannot_approve_it_under_any_display_name(stack):
    stack.query("UPDATE ab_user SET first_name = 'ana' WHERE username = 'dee' RETURNING id")
    try:
        stack.trigger("triggered", user="dee")
        release = stack.waiting("triggered")
    finally:
        stack.query("UPDATE ab_user SET first_name = 'dee' WHERE username = 'dee' RETURNING id")
    assert release.record.requesters == ["ana", "dee"]
    assert stack.vote("dee", release, form=stack.form("dee", release)) == 409
    assert ("triggered", "dee") in [(event.event, event.by) for event in releases.audit(recipient="triggered").events]
    assert release.record.voters == []


def test_exports_that_arrive_start_a_release(stack):
    runs = "SELECT run_type FROM dag_run WHERE dag_id = 'release_arriving'"
    triggerer = stack.servers["triggerer"].log
    stack.wait(lambda: "arriving cannot start" in triggerer.read_text(), "the triggerer to miss the exports")
    assert stack.query(runs) == []
    (stack.folder / "exports" / "on_its_way").rename(stack.folder / "exports" / "arriving")
    stack.wait(lambda: stack.query(runs), "the exports to start a run")
    assert stack.waiting("arriving").record.requesters == ["ana"]
    assert stack.query(runs) == [("asset_triggered",)]


def test_the_upkeep_dags_audit_and_purge(stack):
    for dag_id in ("campusgate_audit", "campusgate_purge"):
        stack.api("POST", f"/dags/{dag_id}/dagRuns", {"dag_run_id": "one", "logical_date": None})
        assert stack.ending(dag_id, dag_id) == "success"
    assert {path.name for path in stack.folder.glob("workspace/audits/*/*")} == {
        "audit.html",
        "audit.csv",
        "audit.json",
    }

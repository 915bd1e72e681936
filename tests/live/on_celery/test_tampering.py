"""What Airflow's own users can edit moves no release."""

import json

import pytest

from campusgate.ledger.events import (
    Refusal,
)
from tests.live.on_celery.project import (
    FILES,
)

pytestmark = pytest.mark.live


def task_path(name, task):
    return f"/dags/release_{name}/dagRuns/one/taskInstances/{name}.{task}"


def mark_successful(stack, name, *tasks):
    for task in tasks:
        if stack.tasks(name)[task][0] != "success":
            stack.api("PATCH", task_path(name, task), {"new_state": "success"})


def write_xcom(stack, name, task, value):
    path = f"{task_path(name, task)}/xcomEntries"
    exists = stack.client("eve").get(f"/api/v2{path}/return_value").is_success
    if exists:
        stack.api("PATCH", f"{path}/return_value", {"value": value})
    else:
        stack.api("POST", path, {"key": "return_value", "value": value})


def clear(stack, name, *tasks):
    chosen = {"task_ids": [f"{name}.{task}" for task in tasks], "dag_run_id": "one"}
    options = {"dry_run": False, "only_failed": False, "reset_dag_runs": True}
    stack.api("POST", f"/dags/release_{name}/clearTaskInstances", chosen | options)


def run_again(stack, name, task):
    """The state in which a cleared task ends or waits. A busy machine may need several tries to get there."""
    tries = stack.tasks(name)[task][1]
    clear(stack, name, task)

    def settled():
        state, tried = stack.tasks(name)[task]
        return tried > tries and state in {"deferred", "failed", "success"} and state

    return stack.wait(settled, f"{task} of {name} to run again")


def test_editing_a_run_sends_nothing(stack):
    elsewhere = stack.folder / "outbox" / "elsewhere"
    crafted = {"approved": True, "state": "approved", "destination": str(elsewhere), "recipient": "browser"}
    spec = str(stack.folder / "include" / "releases" / "browser.yml")
    stack.trigger("unapproved", crafted | {"spec": spec, "limits": {"approvals": 0}, "requester": "eve"})
    stack.trigger("leaky")

    assert stack.ending("leaky") == "failed"
    assert stack.tasks("leaky")["inference"][0] == "failed"
    stack.api("PATCH", "/dags/release_leaky", {"is_paused": True})  # So that the scheduler sees all the edits at once.
    mark_successful(stack, "leaky", *(task for task in stack.tasks("leaky") if task != "publish"))
    write_xcom(stack, "leaky", "inference", "pass")
    clear(stack, "leaky", "publish")
    stack.api("PATCH", "/dags/release_leaky", {"is_paused": False})
    assert stack.ending("leaky") == "failed"
    assert "is blocked" in stack.release("leaky").record.require(Refusal).why
    assert run_again(stack, "leaky", "inference") == "failed"

    release = stack.waiting("unapproved")
    assert (release.record.request.approvals, release.record.request.requester) == (2, "ana")
    assert stack.vote("ben", release) == 303
    assert run_again(stack, "unapproved", "await_approval") == "deferred"
    assert (stack.folder / "notices.txt").read_text().count(release.id) == 1
    write_xcom(stack, "unapproved", "await_approval", {"chosen_options": ["Approve"], "responded_by_user": "cai"})
    write_xcom(stack, "unapproved", "ingest", "browser")
    mark_successful(stack, "unapproved", "await_approval")
    assert stack.ending("unapproved") == "failed"
    assert "1 of the 2 approvals" in release.record.require(Refusal).why
    assert stack.delivered("leaky") == stack.delivered("unapproved") == stack.delivered("elsewhere") == []


def test_an_edited_connection_and_a_lost_server_do_not_divert_or_lose_a_release(stack, sftp, tmp_path):
    from tests.live.destinations import SftpServer

    stack.trigger("sftp")
    with SftpServer(tmp_path / "decoy") as decoy:
        connection = {"connection_id": "lab_sftp", "conn_type": "generic", "login": "campus", "password": sftp.password}
        stack.api("POST", "/connections", connection | {"host": "127.0.0.1", "port": sftp.port})
        diverted = {"host": "localhost", "port": decoy.port}
        extra = json.dumps(diverted | {"no_host_key_check": True})
        stack.api("PATCH", "/connections/lab_sftp", connection | diverted | {"extra": extra})
        release = stack.waiting("sftp")
        sftp.on_open = lambda path: path.endswith("manifest.json") and sftp.cut()
        stack.approve(release)
        stack.wait(lambda: stack.tasks("sftp")["publish"][1] >= 2, "the delivery to fail")
        assert all(path.startswith("incoming/.incoming-") for path in sftp.files())
        assert (release.state, release.record.may_have_left) == ("approved", True)
        sftp.on_open = lambda path: None
        sftp.start()
        assert stack.ending("sftp") == "success"
        assert decoy.connections == []
    assert sftp.files() == [f"incoming/{release.id}/{file}" for file in FILES]

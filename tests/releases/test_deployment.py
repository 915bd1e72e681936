"""Deployments that cannot work say so, and `doctor` finds them before the first release."""

import asyncio
import os
import subprocess
import sys

import pytest

from campusgate import releases
from campusgate.config import Recipient
from campusgate.errors import BadInput, Refused
from campusgate.ledger import Ledger
from campusgate.releases import Credentials
from campusgate.releases.sending.delivery import open_delivery
from campusgate.warehouse.scratch import private_folder
from campusgate.workspace import Workspace
from tests.institution import cli, cli_json

FEATURES = {"kind": "features", "table": "students", "target": "passed"}
KILLED = """
import os
from campusgate.warehouse.scratch import private_folder
with private_folder() as folder:
    (folder / "rows.csv").write_text("S000001")
    os._exit(9)
"""


@pytest.fixture
def spec(institution, roster):
    institution.workspace.fingerprint()
    return institution.spec(institution.sources(students=roster), FEATURES, schedule="on_arrival")


def failures(*arguments):
    findings = cli_json("doctor", *arguments)[1]["findings"]
    return [finding["subject"] for finding in findings if finding["status"] == "fail"]


def test_a_worker_without_the_shared_folder_makes_no_secret(institution, spec, tmp_path, monkeypatch):
    monkeypatch.setenv("CAMPUSGATE_LEDGER", f"sqlite:///{tmp_path / 'shared.sqlite'}")
    releases.request(spec, institution.workspace)
    elsewhere = Workspace(tmp_path / "elsewhere")
    with pytest.raises(Refused, match="Mount the shared folder"):
        Ledger(elsewhere).verify()
    assert not elsewhere.is_set_up()


def test_a_volume_of_another_owner_gets_a_private_folder_inside(tmp_path, monkeypatch):
    volume = tmp_path / "volume"
    volume.mkdir()
    volume.chmod(0o2775)
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: volume.stat().st_uid + 1)
        home = Workspace(volume).folder()
    assert (home.parent, home.stat().st_mode & 0o777, volume.stat().st_mode & 0o777) == (volume, 0o700, 0o775)
    assert Workspace(volume).home == Workspace(home).home == home


def test_nothing_is_delivered_into_a_disposable_checkout(tmp_path):
    checkout = tmp_path / ".worktrees" / ("a1" * 20)
    checkout.mkdir(parents=True)
    (tmp_path / "repo").symlink_to(checkout)
    recipient = Recipient(destination=str(tmp_path / "repo" / "outbox"))
    with pytest.raises(BadInput, match="a later commit deletes"), open_delivery(recipient, Credentials(), "study"):
        pass


def test_temporary_copies_stay_in_the_workspace_and_are_cleared_after_a_kill():
    Workspace().fingerprint()
    scratch = Workspace().folder("scratch")
    with private_folder() as in_use:
        subprocess.run([sys.executable, "-c", KILLED], check=False)
        assert len(list(scratch.glob("*/rows.csv"))) == 1
        with private_folder():
            assert list(scratch.glob("*/rows.csv")) == []
        assert in_use.is_dir()
    assert list(scratch.iterdir()) == []


def test_a_missing_folder_of_specs_gets_a_dag_that_says_so(tmp_path):
    from campusgate.airflow import release_dags

    assert "no such folder" in release_dags(tmp_path / "include" / "releases")["broken_releases"].description


def test_the_doctor_makes_no_workspace_and_accepts_a_new_one():
    assert failures() == ["workspace"]
    assert not Workspace().home.exists()
    cli("init")
    assert cli("doctor").exit_code == 0


def test_the_doctor_tries_each_source_and_destination(institution, spec, tmp_path, monkeypatch):
    assert failures(spec) == []
    (tmp_path / "file").write_text("")
    database = tmp_path / "absent" / "sis.sqlite"
    monkeypatch.setenv("CAMPUSGATE_CONNECTION_SIS", f"sqlite:///{database}")
    institution.set_policy(
        recipients={"lab": {"destination": str(tmp_path / "file" / "outbox")}},
        sources={"connections": {"sis": {"database": str(database)}}},
    )
    next(institution.folder.rglob("students.csv")).unlink()
    assert failures(spec) == ["connection sis", "destination lab", f"spec {spec.name}"]
    assert cli("doctor", spec).exit_code == 1


def test_the_doctor_finds_a_spec_that_the_policy_would_refuse(institution, spec):
    institution.set_policy(recipients={"office": {"destination": str(institution.outbox)}})
    assert failures(spec) == [f"spec {spec.name}"]


def test_the_doctors_task_asks_the_triggerer_too(institution, spec, tmp_path, monkeypatch):
    from airflow.sdk.exceptions import AirflowFailException, TaskDeferred

    from campusgate.airflow import DoctorOperator

    task = DoctorOperator(task_id="doctor", specs=spec)
    with pytest.raises(TaskDeferred) as deferred:
        task.execute({})

    async def answer():
        return (await anext(deferred.value.trigger.run())).payload

    assert asyncio.run(answer()) == []
    next(institution.folder.rglob("students.csv")).unlink()
    monkeypatch.setenv("CAMPUSGATE_HOME", str(tmp_path / "elsewhere"))
    with pytest.raises(AirflowFailException, match=r"cannot see .* not the worker's workspace"):
        task.resume({}, asyncio.run(answer()))

"""A weekly feed under a real scheduler: approved once, then delivered by SFTP until something changes."""

import json
import secrets
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import httpx
import pandas as pd
import pytest
import yaml

from campusgate import releases
from campusgate.ledger import Ledger, keys
from campusgate.ledger.events import Ballot
from campusgate.workspace import Workspace
from scripts.fixed_secret import fix_secret
from scripts.local_airflow import COMPONENTS, environment, is_healthy
from scripts.servers import Server, free_port, wait_for
from tests.institution import table_sources
from tests.live.destinations import SftpServer

pytestmark = pytest.mark.live

TODAY = datetime.now(UTC).date()
DAGS = """
from pathlib import Path

from campusgate.airflow import release_dags

ARGUMENTS = {"retries": 0, "poll_seconds": 1}
globals().update(release_dags(Path(__file__).parent.parent / "include" / "releases", default_args=ARGUMENTS))
"""


class Feed:
    """An Airflow on SQLite and its local executor, with one DAG that sends an extract to a vendor."""

    def __init__(self, folder, sftp):
        self.folder = folder
        self.sftp = sftp
        self.servers = []
        self.password = secrets.token_hex(12)
        for name in ("dags", "include/releases"):
            (folder / name).mkdir(parents=True)
        (folder / "dags" / "releases.py").write_text(DAGS)
        (folder / "passwords.json").write_text(json.dumps({"eve": self.password}))
        self.keys = {name: keys.create_key(folder / f"{name}.key") for name in ("ben", "cai")}
        connection = {"conn_type": "generic", "login": "campus", "password": sftp.password}
        self.settings = environment(folder, free_port()) | {
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "eve:admin",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(folder / "passwords.json"),
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "400",
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
            "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "120",
            "AIRFLOW_CONN_LAB_SFTP": json.dumps(connection),
            "OMP_NUM_THREADS": "1",
        }
        self.url = self.settings["AIRFLOW__API__BASE_URL"]
        self.workspace = Workspace(self.settings["CAMPUSGATE_HOME"])
        fix_secret(self.workspace)
        self.agree(ends=TODAY + timedelta(days=90))
        self.export()

    def agree(self, ends):
        agreement = {"recipient": "vendor", "basis": "school_official", "reference": "Contract 1", "purpose": "Alerts"}
        policy = {
            "recipients": {"vendor": self.sftp.recipient()},
            "reviewers": {name: {"public_key": keys.public_text(key)} for name, key in self.keys.items()},
            "agreements": {"alerts": agreement | {"tables": {"students": ["effort", "campus"]}, "ends": ends}},
        }
        (self.folder / "include" / "policy.yml").write_text(yaml.safe_dump(policy))

    def export(self, students=400, columns=("effort",)):
        rows = [
            {"student_id": f"S{number:06}", "gender": "FM"[number % 2], "effort": number % 5, "campus": number % 3}
            for number in range(students)
        ]
        pd.DataFrame(rows).to_csv(self.folder / "students.csv", index=False)
        spec = {"name": "feed", "purpose": "Alerts", "recipient": "vendor", "requester": "ana"}
        spec["sources"] = table_sources(self.folder, "students")
        spec["release"] = {"kind": "extract", "agreement": "alerts", "tables": {"students": list(columns)}}
        (self.folder / "include" / "releases" / "feed.yml").write_text(yaml.safe_dump(spec))

    def start(self, exits):
        subprocess.run(["airflow", "db", "migrate"], env=self.settings, check=True, capture_output=True)
        for name, words in COMPONENTS.items():
            log = self.folder / "logs" / f"{name}.log"
            self.servers.append(
                exits.enter_context(Server(["airflow", *words], log, env=self.settings, cwd=self.folder))
            )
        self.wait(lambda: is_healthy(self.url), "Airflow to start")
        client = httpx.Client(base_url=self.url, timeout=300, trust_env=False, headers={"Connection": "close"})
        self.client = exits.enter_context(client)
        answer = client.post("/auth/token", json={"username": "eve", "password": self.password})
        client.headers["Authorization"] = f"Bearer {answer.raise_for_status().json()['access_token']}"
        self.wait(lambda: client.get("/api/v2/dags/release_feed").is_success, "the DAG to be parsed")

    def wait(self, found, what):
        def look():
            for server in self.servers:
                server.check()
            return found()

        return wait_for(look, f"{what}; the logs are in {self.folder}", every=2)

    def api(self, method, path, body=None):
        answer = self.client.request(method, f"/api/v2/dags/release_feed/dagRuns{path}", json=body)
        return answer.raise_for_status().json()

    def state_of(self, run):
        """`success`, `failed`, `deferred` while it waits for votes, or None while it is at work."""
        if (state := self.api("GET", f"/{run}")["state"]) in {"success", "failed"}:
            return state
        waiting = self.api("GET", f"/{run}/taskInstances/feed.await_approval")["state"] == "deferred"
        return "deferred" if waiting else None

    def run(self, run, expected, **exported):
        """Run the DAG on a new export, and return the release once the run has ended or waits."""
        self.export(**exported)
        self.api("POST", "", {"dag_run_id": run, "logical_date": None})
        state = self.wait(lambda: self.state_of(run), f"the run {run}")
        release = releases.Release(Ledger(self.workspace).records()[-1].id, self.workspace)
        assert state == expected, f"{run}: {releases.status_of(release)}"
        return release

    def delivered(self):
        return {path.split("/")[1] for path in self.sftp.files()}


@pytest.fixture
def feed(tmp_path, monkeypatch):
    with ExitStack() as exits:
        feed = Feed(tmp_path / "airflow", exits.enter_context(SftpServer(tmp_path / "sftp")))
        for name in ("CAMPUSGATE_HOME", "CAMPUSGATE_POLICY"):
            monkeypatch.setenv(name, feed.settings[name])
        feed.start(exits)
        yield feed


def test_a_feed_is_approved_once_and_leaves_until_something_changes(feed):
    first = feed.run("first", "deferred")
    for key in feed.keys.values():
        releases.approve(first, key, "Weekly, under the contract", until=TODAY + timedelta(days=60))
    feed.wait(lambda: feed.state_of("first") == "success", "the first delivery")

    editions = [feed.run(f"week{week}", "success", students=400 + 10 * week) for week in (1, 2, 3)]
    sent = {release.id for release in [first, *editions]}
    assert feed.delivered() == sent
    for edition in editions:
        manifest = json.loads((feed.sftp.root / "incoming" / edition.id / "manifest.json").read_text())
        assert (manifest["approval"]["release"], edition.record.has(Ballot)) == (first.id, False)

    wider = feed.run("wider", "deferred", columns=("effort", "campus"))
    assert "New columns: campus" in releases.status_of(wider).why
    larger = feed.run("larger", "deferred", students=800)
    assert "from 400 to 800" in releases.status_of(larger).why
    feed.api("PATCH", "/larger", {"state": "failed"})
    assert [releases.status_of(one).name for one in (wider, larger)] == ["awaiting_approval", "interrupted"]

    feed.agree(ends=TODAY - timedelta(days=1))
    assert "agreement" in feed.run("ended", "failed").record.blocking_gates
    feed.agree(ends=TODAY + timedelta(days=90))

    releases.revoke(first, feed.keys["cai"], "The contract is being renegotiated")
    assert feed.run("revoked", "deferred").state == "awaiting_approval"
    assert feed.delivered() == sent
    assert releases.verify(feed.workspace).problems == []

"""The topology of docker-compose.yml as processes on loopback: PostgreSQL, Redis, Airflow and two Celery workers."""

import html
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from campusgate.ledger import Ledger, keys
from campusgate.releases import Release, status_of
from campusgate.storage import write_text
from campusgate.workspace import Workspace
from scripts.fixed_secret import fix_secret
from scripts.local_airflow import COMPONENTS, ROOT, environment, is_healthy
from scripts.servers import LOOPBACK, PATIENCE_SECONDS, Server, free_port, is_listening, wait_for
from tests.live.on_celery.mail import MailServer

# ana requests with specs and zoe with the form. ben and cai review, as does dee, who may also trigger DAGs.
# eve and max may do anything in Airflow and are nobody in the policy. max never triggers a run, so he is no requester.
ROLES = {
    "ana": "User",
    "ben": "Viewer",
    "cai": "Viewer",
    "dee": "User",
    "eve": "Admin",
    "max": "Admin",
    "zoe": "Viewer",
}
OTHER_DAGS = 4  # the form's, the audit, the purge and the doctor
DAGS = """
from datetime import timedelta
from functools import partial
from pathlib import Path

from airflow.sdk import BaseNotifier
from campusgate.airflow import arrivals, dags, release_dags

FOLDER = Path(__file__).parent.parent


class Notice(BaseNotifier):
    template_fields = ("text",)
    text = "{{ release.url }}"

    def notify(self, context):
        with (FOLDER / "notices.txt").open("a") as file:
            print(self.text, file=file)


dags.exports = partial(arrivals.exports, settle_seconds=2)
# Enough retries to outlast a server that a test on a busy machine is slow to bring back.
ARGUMENTS = {"retries": 40, "retry_delay": timedelta(seconds=2), "poll_seconds": 2, "notifiers": [Notice()]}
globals().update(release_dags(FOLDER / "include" / "releases", default_args=ARGUMENTS))
"""
# No retries, so that a failure stays in sight until a test clears it.
FORM_DAG = """
from campusgate.airflow.requests import request_dag  # an Airflow DAG

dag = request_dag(default_args={"retries": 0, "poll_seconds": 1})
"""
# Several of Airflow's commands in one process, since each start takes seconds.
COMMANDS = """
import json, sys
from airflow.cli.cli_parser import get_parser

for words in json.load(sys.stdin):
    arguments = get_parser().parse_args(words)
    arguments.func(arguments)
"""


class Stack:
    def __init__(self, folder, postgres):
        self.folder, self.postgres = folder, postgres
        self.workspace = Workspace(folder / "workspace")
        fix_secret(self.workspace)
        self.passwords = {name: secrets.token_hex(12) for name in ROLES}
        self.databases = {name: postgres.create_database() for name in ("airflow", "ledger")}
        self.redis_port, self.redis_password = free_port(), secrets.token_hex(12)
        self.servers, self.clients = {}, {}
        self.mail = MailServer()
        for name in ("dags", "include/releases", "faults", "modules"):
            (folder / name).mkdir(parents=True)
        self.keys = {name: keys.create_key(folder / f"{name}.key") for name in ("ana", "ben", "cai", "dee")}
        database = postgres.url(self.databases["airflow"], "postgresql+psycopg")
        shipped = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["x-airflow"]["environment"]
        celery = json.loads(shipped["AIRFLOW__CELERY__EXTRA_CELERY_CONFIG"])
        celery["imports"].append("faults")
        self.settings = environment(folder, free_port()) | {
            **{name: shipped[name] for name in ("AIRFLOW__CORE__EXECUTOR", "AIRFLOW__CORE__AUTH_MANAGER")},
            "CAMPUSGATE_LEDGER": postgres.url(self.databases["ledger"]),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
            "AIRFLOW__CELERY__RESULT_BACKEND": f"db+{database}",
            "AIRFLOW__CELERY__BROKER_URL": f"redis://:{self.redis_password}@{LOOPBACK}:{self.redis_port}/0",
            "AIRFLOW__CELERY__EXTRA_CELERY_CONFIG": json.dumps(celery),
            "AIRFLOW__CELERY__WORKER_CONCURRENCY": "2",
            "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
            "AIRFLOW__CELERY__OPERATION_TIMEOUT": "60",
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "400",
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
            "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "120",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "90",
            "AIRFLOW__FAB__AUTH_RATE_LIMITED": "false",
            "AIRFLOW_CONN_SMTP_DEFAULT": self.mail.connection(),
            "FAULTS_FOLDER": str(folder / "faults"),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(folder / "modules"), os.environ.get("PYTHONPATH")])),
            "OMP_NUM_THREADS": "1",
            "C_FORCE_ROOT": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.url = self.settings["AIRFLOW__API__BASE_URL"]
        (folder / "dags" / "releases.py").write_text(DAGS)
        (folder / "dags" / "form.py").write_text(FORM_DAG)
        shutil.copy(ROOT / "dags" / "upkeep.py", folder / "dags")
        shutil.copy(Path(__file__).with_name("faults.py"), folder / "modules")

    @contextmanager
    def running(self):
        with ExitStack() as self._exits:
            self._exits.enter_context(self.mail.running())
            redis = ["--bind", LOOPBACK, "--port", self.redis_port, "--requirepass", self.redis_password, "--save", ""]
            self.start("redis", ["redis-server", *redis]).wait_until(lambda: is_listening(self.redis_port))
            self.run("airflow", "db", "migrate")
            for name in ("worker-1", "worker-2"):
                self.start_worker(name)
            commands = [
                f"users create -u {name} -f {name} -l Test -e {name}@example.edu -r {role} -p {self.passwords[name]}"
                for name, role in ROLES.items()
            ]
            commands += re.findall(r"airflow (roles .*)", (ROOT / "docker-compose.yml").read_text())
            self.run(sys.executable, "-c", COMMANDS, input=json.dumps([command.split() for command in commands]))
            for name, words in COMPONENTS.items():
                self.start(name, ["airflow", *words])
            self.wait(lambda: is_healthy(self.url), "Airflow to start")
            expected = len(list((self.folder / "include" / "releases").iterdir())) + OTHER_DAGS
            self.wait(lambda: self.api("GET", "/dags")["total_entries"] == expected, "the DAGs to be parsed")
            yield self

    def start(self, name, command):
        log = self.folder / "logs" / f"{name}.log"
        self.servers[name] = self._exits.enter_context(Server(command, log, env=self.settings, cwd=self.folder))
        return self.servers[name]

    def start_worker(self, name):
        quiet = ["--skip-serve-logs", "--without-mingle", "--without-gossip"]
        pid = self.folder / f"{name}.pid"
        self.start(name, ["airflow", "celery", "worker", "--celery-hostname", name, "--pid", pid, *quiet])

    def run(self, *command, **options):
        done = subprocess.run(command, env=self.settings, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def wait(self, found, what):
        def look():
            for server in self.servers.values():
                server.check()
            return found()

        return wait_for(look, f"{what}; the logs are in {self.folder}", every=1)

    def enter(self, monkeypatch: pytest.MonkeyPatch):
        """Point this process at the stack's workspace."""
        for name in ("CAMPUSGATE_HOME", "CAMPUSGATE_POLICY", "CAMPUSGATE_LEDGER"):
            monkeypatch.setenv(name, self.settings[name])

    def client(self, user=None):
        if user not in self.clients:
            # A fresh connection each time, since the server may close an idle one just as it is used again.
            client = httpx.Client(
                base_url=self.url, timeout=PATIENCE_SECONDS, trust_env=False, headers={"Connection": "close"}
            )
            if user:
                answer = client.post("/auth/token", json={"username": user, "password": self.passwords[user]})
                client.headers["Authorization"] = f"Bearer {answer.raise_for_status().json()['access_token']}"
            self.clients[user] = client
        return self.clients[user]

    def api(self, method, path, body=None, user="eve"):
        answer = self.client(user).request(method, f"/api/v2{path}", json=body)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def query(self, statement, *values, database="airflow"):
        with self.postgres.connect(self.databases[database]) as connection:
            return connection.execute(statement, values or None).fetchall()

    def trigger(self, name, conf=None, user="eve"):
        body = {"dag_run_id": "one", "logical_date": None, "conf": conf or {}}
        self.api("POST", f"/dags/release_{name}/dagRuns", body, user)

    def tasks(self, name):
        """Each task's state and number of tries."""
        latest = "SELECT task_id, state, try_number FROM task_instance WHERE working_set AND dag_id = %s"
        found = self.query(latest, f"release_{name}")
        return {task.partition(".")[2]: (state, tries) for task, state, tries in found}

    def ending(self, name, dag_id=None):
        ended = "SELECT state FROM dag_run WHERE dag_id = %s AND run_id = 'one' AND state IN ('success', 'failed')"
        return self.wait(lambda: self.query(ended, dag_id or f"release_{name}"), f"the run of {name} to end")[0][0]

    def waiting(self, name):
        """The release, once its task waits for the votes."""
        settled = {"deferred", "failed", "upstream_failed", "success"}
        self.wait(lambda: self.tasks(name)["await_approval"][0] in settled, f"{name} to await approval")
        assert self.tasks(name)["await_approval"][0] == "deferred", f"{self.tasks(name)}; see {self.folder}"
        return self.release(name)

    def release(self, name):
        (record,) = (record for record in Ledger(self.workspace).records() if record.request.name == name)
        return Release(record.id, self.workspace)

    def edit_policy(self, edit):
        """Replace the policy by what `edit` leaves of it, in one step, since every process reads it."""
        path = Path(self.settings["CAMPUSGATE_POLICY"])
        policy = yaml.safe_load(path.read_text())
        edit(policy)
        write_text(path, yaml.safe_dump(policy))

    def send_form(self, recipient, answers, dataset="survey"):
        """zoe asks for a table of statistics. Returns the server's answer."""
        chosen = {"dataset": dataset, "recipient": recipient, "kind": "statistics"}
        page = self.client("zoe").get("/campusgate/new/details", params=chosen).raise_for_status().text
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', page))
        return self.client("zoe").post(
            "/campusgate/new", data=hidden | {"format": "csv", "purpose": "A study"} | answers
        )

    def ask(self, *arguments):
        """The release of a form that was accepted."""
        answer = self.send_form(*arguments)
        assert answer.status_code == 303, answer.text
        return Release(answer.headers["location"].rpartition("/")[2], self.workspace)

    def awaiting(self, recipient, *forms):
        """The releases of these forms, once each waits for the votes."""
        asked = [self.ask(recipient, answers) for answers in forms]
        assert [self.settled(release, "await_approval") for release in asked] == ["deferred"] * len(asked)
        return asked

    def run_of(self, release):
        """The id of a form's run."""
        return release.record.request.run_key.split("/")[1]

    def settled(self, release, task):
        """The state of one task of a form's run, once it has ended or waits for votes."""
        found = """SELECT state FROM task_instance WHERE working_set AND run_id = %s AND task_id = %s
                   AND state IN ('deferred', 'failed', 'upstream_failed', 'success')"""
        return self.wait(lambda: self.query(found, self.run_of(release), task), f"{task} of {release.id}")[0][0]

    def reaches(self, release, status):
        self.wait(lambda: status_of(release).name == status, f"{release.id} to be {status}")

    def page(self, user, path):
        """The words on a page."""
        page = self.client(user).get(f"/campusgate/{path}").raise_for_status().text
        return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.partition("<main")[2])).split())

    def form(self, user, release):
        page = self.client(user).get(f"/campusgate/releases/{release.id}").raise_for_status().text
        return {"token": re.search(r'name="token" value="(\w+)"', page)[1], "reason": "Reviewed"}

    def vote(self, user, release, decision="approve", form=None):
        fields = (form or self.form(user, release)) | {"decision": decision}
        return self.client(user).post(f"/campusgate/releases/{release.id}", data=fields).status_code

    def approve(self, release):
        assert [self.vote(user, release) for user in ("ben", "cai")] == [303, 303]

    def delivered(self, name):
        folder = self.folder / "outbox" / name
        return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())

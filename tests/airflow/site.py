"""The pages, with Airflow's login replaced by a header, and a run's tasks called as a worker would call them."""

import re
from contextlib import suppress

from campusgate import releases
from tests.prepared import SCRIPT

CHOSEN = {"dataset": "records", "recipient": "lab", "kind": "statistics", "variant": "students"}
TABLE = {"table_1.by": ["gender"], "table_1.rate": ["passed"], "format": "csv", "purpose": SCRIPT}


class Pages:
    def __init__(self, client, manager):
        self.client, self.manager = client, manager

    def get(self, user, path=""):
        return self.client.get(f"/campusgate/{path}", headers={"user": user})

    def token(self, user, release):
        return re.search(r'name="token" value="(\w+)"', self.get(user, f"releases/{release.id}").text)[1]

    def vote(self, user, release, decision="approve", reason="Reviewed", token=None, headers=None, until=""):
        from campusgate.airflow.logins import form_token

        token = form_token(release.workspace, user, release.id) if token is None else token
        form = {"decision": decision, "reason": reason, "token": token, "until": until}
        return self.client.post(
            f"/campusgate/releases/{release.id}", data=form, headers={"user": user, **(headers or {})}
        )


class Site:
    def __init__(self, served):
        self.pages = served
        self.runs = []
        self.mail = []

    def form(self, user="zoe"):
        return self.pages.get(user, "new/details?dataset=records&recipient=lab&kind=statistics").text

    def post(self, path, answers, user="zoe"):
        return self.pages.client.post(f"/campusgate/{path}", data=answers, headers={"user": user})

    def ask(self, answers, user="zoe"):
        token = re.search(r'name="token" value="(\w+)"', self.form())[1]
        return self.post("new", CHOSEN | TABLE | {"token": token, "nonce": "1"} | answers, user)

    def release(self, answers):
        answer = self.ask(answers)
        assert answer.status_code == 303, answer.text
        return releases.Release(answer.headers["location"].rpartition("/")[2])

    def work(self):
        from airflow.sdk.exceptions import AirflowFailException, TaskDeferred

        from campusgate.airflow.requests import request_dag

        with suppress(TaskDeferred):
            for task in request_dag().tasks:
                with suppress(AirflowFailException):
                    task.execute({"run_id": self.runs[-1]})

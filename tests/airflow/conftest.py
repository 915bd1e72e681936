from types import SimpleNamespace

import pytest
from fastapi import FastAPI, HTTPException, Request
from fastapi.testclient import TestClient

from tests.airflow.site import Pages, Site
from tests.prepared import set_policy


@pytest.fixture
def pages(monkeypatch):
    from airflow.api_fastapi.core_api.security import get_user

    from campusgate.airflow.pages import app
    from campusgate.airflow.plugin import CampusgatePlugin

    def from_header(request: Request):
        if not (name := request.headers.get("user")):
            raise HTTPException(401, "Not authenticated")
        return SimpleNamespace(get_name=lambda: name, is_anonymous=name == "Anonymous")

    manager = SimpleNamespace()
    monkeypatch.setitem(app.dependency_overrides, get_user, from_header)
    monkeypatch.setattr("campusgate.airflow.logins.get_auth_manager", lambda: manager)
    server = FastAPI()
    (mounted,) = CampusgatePlugin.fastapi_apps
    server.mount(mounted["url_prefix"], mounted["app"])
    return Pages(TestClient(server, follow_redirects=False), manager)


@pytest.fixture
def site(pages, institution, roster, monkeypatch):
    from airflow.providers.smtp.notifications.smtp import SmtpNotifier

    students = roster.assign(advisor="Smith", room=[f"R{number // 2}" for number in range(len(roster))])
    enrollments = roster[["student_id"]].assign(term="2026FA", course="MATH1", grade="A")
    sources = institution.sources(students=students, enrollments=enrollments)
    datasets = {
        "records": {"sources": sources, "requesters": ["zoe", "ben"], "columns": {"advisor": {"role": "identifier"}}},
        "unlisted": {"sources": sources},
        "closed": {"sources": sources, "requesters": ["ben"]},
    }
    agreement = {"recipient": "lab", "basis": "school_official", "reference": "27-114", "purpose": "Alerts"}
    agreements = {"alerts": agreement | {"tables": {"students": ["effort"]}}}
    set_policy(institution, datasets=datasets, agreements=agreements, emails={"zoe": "zoe@example.edu"})
    made = Site(pages)
    monkeypatch.setattr("campusgate.airflow.request_runs.require_dag", lambda: None)
    monkeypatch.setattr("campusgate.airflow.request_runs.start_run", lambda run_id, user: made.runs.append(run_id))
    monkeypatch.setattr(SmtpNotifier, "notify", lambda self, context: made.mail.append(self))
    return made

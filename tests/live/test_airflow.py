"""A real Airflow on PostgreSQL, Redis and two Celery workers. The tests share it, and each has DAGs of its own."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from campusgate import releases
from campusgate.ledger import Ledger, keys
from campusgate.ledger.events import (
    Approved,
    Arrival,
    Built,
    Delivering,
    Ingested,
    Rechecked,
    Refusal,
    Requested,
    Submitted,
    Voted,
)
from scripts.local_airflow import ROOT
from scripts.servers import Server
from tests.institution import cli, cli_json, table_sources

pytestmark = pytest.mark.live

MARKER = "Zq7Marker"
TEN = [f"batch{number}" for number in range(10)]
LEAKY = {"batch0", "batch1", "leaky"}
NAMES = ["browser", "leaky", "unapproved", "sftp", "killed", "full", "malformed", "triggered", "arriving", *TEN]
FORM_RECIPIENTS = ["fact_book", "twice", "overlapping", "edited", "stopped", "doomed", "unreachable", "rejected"]
BY_GENDER = {"table_1.by": "gender", "table_1.rate": "passed"}
FILES = ["datasheet.md", "features.parquet", "manifest.json"]


def write_exports(folder, name):
    """Marked students whose effort tells whether they pass. One row is too long, and goes to the quarantine."""
    random = np.random.default_rng(0)
    effort = random.integers(0, 4, 1200)
    # Each release has ids of its own, so that none reuses another's snapshot.
    students = pd.DataFrame({"student_id": [f"{MARKER}{name}{number:04d}" for number in range(1200)]})
    students = students.assign(gender=np.tile(["F", "M"], 600), effort=effort)
    students["passed"] = (random.random(1200) < np.array([0.1, 0.15, 0.85, 0.9])[effort]).astype(int)
    if name in LEAKY:
        students["club"] = np.tile([0, 1], 600)
    if name == "survey":
        students["year"] = [5] * 4 + [1, 1, 2, 2] * 299
    folder.mkdir(parents=True)
    broken = f"{MARKER}broken,F,1,1,{MARKER}extra,{MARKER}more\n"
    (folder / "students.csv").write_text(students.to_csv(index=False) + broken * (200 if name == "malformed" else 1))
    return table_sources(folder, "students")


@pytest.fixture(scope="module")
def sftp(tmp_path_factory):
    from tests.live.destinations import SftpServer

    with SftpServer(tmp_path_factory.mktemp("sftp")) as server:
        yield server


def datasets(folder):
    """The sample university's records, and small ones. zoe may ask for all but one."""
    assert cli("sample", folder / "exports").exit_code == 0
    records = yaml.safe_load((ROOT / "include" / "policy.yml").read_text())["datasets"]["records"]
    survey = {"sources": write_exports(folder / "exports" / "survey", "survey")}
    offered = {"records": records, "survey": survey, "doomed": survey}
    return {name: one | {"requesters": ["zoe"]} for name, one in offered.items()} | {"closed": dict(survey)}


def write_project(stack, sftp):
    folder = stack.folder
    recipients = {
        name: {"destination": str(folder / "outbox" / name), "destroy_after_days": 365}
        for name in [*NAMES, *FORM_RECIPIENTS]
    }
    reviewers = {
        name: {"airflow_user": name, "public_key": keys.public_text(key), "email": f"{name}@example.edu"}
        for name, key in stack.keys.items()
    }
    policy = {"recipients": recipients | {"sftp": sftp.recipient()}, "reviewers": reviewers}
    policy |= {"datasets": datasets(folder), "emails": {"zoe": "zoe@example.edu"}}
    (folder / "include" / "policy.yml").write_text(yaml.safe_dump(policy))
    for name in NAMES:
        release = {"kind": "features", "table": "students", "target": "passed"}
        spec = {"name": name, "purpose": "Study <b>effort</b> & passing", "recipient": name, "requester": "ana"}
        spec["sources"] = write_exports(folder / "exports" / name, name)
        spec["release"] = release | ({"method": "none"} if name in LEAKY else {})
        spec |= {"schedule": "on_arrival"} if name == "arriving" else {}
        (folder / "include" / "releases" / f"{name}.yml").write_text(yaml.safe_dump(spec))
    (folder / "exports" / "arriving").rename(folder / "exports" / "on_its_way")


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, postgres, sftp):
    from tests.live.stack import Stack

    stack = Stack(tmp_path_factory.mktemp("stack"), postgres)
    write_project(stack, sftp)
    with stack.running():
        yield stack


@pytest.fixture
def stack(airflow, isolated, monkeypatch):
    airflow.enter(monkeypatch)
    return airflow


@contextmanager
def logged_in(browser, stack, user, path):
    """Opens `path` as a stranger, and logs in when sent to Airflow's form. Nothing may come from another host."""
    context = browser.new_context(viewport={"width": 1360, "height": 820})
    context.set_default_timeout(180_000)
    outside = []
    context.route(
        lambda url: not url.startswith(stack.url), lambda route: (outside.append(route.request), route.abort())
    )
    page = context.new_page()
    page.goto(stack.url + path)
    page.fill("input[name=username]", user)
    page.fill("input[name=password]", stack.passwords[user])
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/auth/" not in url)
    yield page
    assert [request.url for request in outside if "/campusgate" in request.frame.url] == []
    context.close()


def assert_fits_a_phone(page, *addresses):
    page.set_viewport_size({"width": 360, "height": 700})
    for address in addresses:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address


def assert_delivered_once(stack, name):
    release = stack.release(name)
    assert release.state == "published"
    assert stack.delivered(name) == [f"{release.id}/{file}" for file in FILES]
    assert len(release.record.all(Arrival)) == 1
    releases.check_delivery(Path(release.record.delivered_to), keys.public_text(keys.institution_key(stack.workspace)))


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


def test_two_reviewers_approve_in_a_browser_and_the_files_arrive(stack, browser):
    stack.trigger("browser", user="ana")
    release = stack.waiting("browser")
    assert release.record.triggered_by == ["ana"]
    path = f"/campusgate/releases/{release.id}"
    ballot = stack.form("ben", release) | {"decision": "approve"}
    for user, status in ((None, 401), ("eve", 403)):
        for route in ("/campusgate/", "/campusgate/audit", path):
            assert stack.client(user).get(route).status_code == status
        assert stack.client(user).post(path, data=ballot).status_code == status
    assert stack.vote("ana", release) == 409

    with logged_in(browser, stack, "ben", "/") as page:
        page.get_by_role("link", name="Releases").click()
        frame = page.frame_locator("iframe")
        frame.get_by_role("row", name=release.id).get_by_role("link").click()
        assert "Study <b>effort</b> & passing" in frame.locator("article").inner_text()
        frame.get_by_label("Your reason").fill("The study needs no more than this.")
        frame.get_by_role("button", name="Approve").click()
        frame.get_by_text("ben approved").wait_for()
        assert frame.get_by_role("button", name="Approve").count() == 0
    assert stack.delivered("browser") == []

    (link,) = (line for line in (stack.folder / "notices.txt").read_text().split() if release.id in line)
    assert link == stack.url + path
    with logged_in(browser, stack, "cai", path) as page:
        assert page.url == link
        page.get_by_label("Your reason").wait_for()
        for _ in range(2):
            page.keyboard.press("Tab")
        page.keyboard.type("By keyboard alone.")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.get_by_text("cai approved").wait_for()
        assert stack.ending("browser") == "success"

    assert_delivered_once(stack, "browser")
    votes = [(vote["reviewer"], vote["via"], vote["reason"]) for vote in release.summary()["votes"]]
    assert votes == [("ben", "page", "The study needs no more than this."), ("cai", "page", "By keyboard alone.")]
    ((extra,),) = stack.query("SELECT extra FROM asset_event WHERE source_task_id = 'browser.publish'")
    assert extra["release"] == release.id


def test_a_newcomer_asks_for_a_table_is_blocked_applies_the_remedy_and_sees_it_delivered(stack, browser):
    with logged_in(browser, stack, "zoe", "/") as page:
        page.get_by_role("link", name="Releases").click()
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="New request").click()
        for choice in ("The registrar's students", "fact_book", "Counts, rates or a regression"):
            frame.get_by_label(choice).check()
        frame.get_by_role("button", name="Continue").click()
        frame.get_by_role("group", name="Count students by").first.get_by_label("ethnicity").check()
        frame.get_by_role("group", name="With the rate of").first.get_by_label("Graduated within").check()
        age = frame.locator("details", has=frame.locator("summary", has_text="Age at entry"))
        age.locator("summary").click()
        age.get_by_label("From").fill("90")
        frame.get_by_label("What is it for?").fill("The fact book's page on <older> students")
        frame.get_by_role("button", name="Ask").click()

        frame.get_by_role("status").get_by_text("Blocked").wait_for()
        frame.get_by_role("link", name="Change it and ask again").click()
        assert (
            "Widen or remove a condition under “Which students?”" in frame.get_by_label("What to change").inner_text()
        )
        age.get_by_label("From").fill("25")
        frame.get_by_role("button", name="Ask").click()
        frame.get_by_text("0 of the 2 approvals").wait_for()

        blocked, release = (
            releases.Release(record.id)
            for record in Ledger(stack.workspace).records()
            if record.request.recipient == "fact_book"
        )
        ((reviewers, subject, body),) = stack.wait(lambda: stack.mail.about(release), "the reviewers' notice")
        assert reviewers == [f"{name}@example.edu" for name in ("ana", "ben", "cai", "dee")]
        assert subject.endswith("awaits your decision") and "&lt;older&gt;" in body
        link = re.search(r'href="([^"]+)"', body)[1]
        for reviewer in ("ben", "cai"):
            assert stack.delivered("fact_book") == []
            with logged_in(browser, stack, reviewer, link.removeprefix(stack.url)) as own:
                own.get_by_label("Your reason").fill("The fact book needs it.")
                own.get_by_role("button", name="Approve").click()
                own.get_by_text(f"{reviewer} approved").wait_for()
        frame.get_by_text("It was delivered to fact_book").wait_for()
        assert_fits_a_phone(page, f"{stack.url}/campusgate/", f"{link}/copy", link)

    table = pd.read_csv(stack.folder / "outbox" / "fact_book" / release.id / "table_1.csv").set_index("ethnicity")
    assert table.loc["Total", "students"] == (pd.read_csv(stack.folder / "exports" / "students.csv")["age"] >= 25).sum()
    assert stack.settled(release, "publish") == "success"
    assert [told(stack, one) for one in (blocked, release)] == [["was blocked"], ["was delivered"]]


def test_the_pages_follow_airflows_dark_mode(stack, browser):
    with logged_in(browser, stack, "ben", "/") as page:
        page.emulate_media(color_scheme="null")  # Otherwise Playwright imposes a scheme on every frame.
        for theme, background in (("dark", "rgb(17, 22, 31)"), ("light", "rgb(255, 255, 255)")):
            page.evaluate("theme => localStorage.setItem('theme', theme)", theme)
            page.goto(stack.url)
            page.get_by_role("link", name="Releases").click()
            body = page.frame_locator("iframe").locator("body", has_text="Releases of student data")
            assert body.evaluate("body => getComputedStyle(body).backgroundColor") == background


def test_a_forged_form_reaches_no_other_dataset_path_or_query(stack):
    before = len(Ledger(stack.workspace).records())
    for forged in (
        {"dataset": "closed"},
        {"dataset": "../exports/students.csv"},
        {"recipient": "../outbox/elsewhere"},
        {"variant": "(SELECT * FROM students)"},
        {"table_1.by": "student_id"},
        {"where.typed.student_id": f"{MARKER}survey0001"},
        {"response": "passed", "terms": "effort` + `student_id"},
    ):
        assert stack.send_form("rejected", BY_GENDER | forged).status_code == 409, forged
    assert len(Ledger(stack.workspace).records()) == before

    other = str(stack.folder / "exports" / "students.csv")
    unasked = {"requester": "ana", "sources": other, "path": other, "query": "SELECT 1", "release.table": "activity"}
    release = stack.ask("rejected", BY_GENDER | unasked)
    assert stack.settled(release, "await_approval") == "deferred"
    assert release.record.requesters == ["zoe"]
    assert [source.path.parent.name for source in release.spec.sources] == ["survey"]
    assert stack.vote("ben", release, "reject") == 303
    stack.wait(lambda: told(stack, release) == ["was rejected"], "the requester's notice")
    assert_shown(stack, release, "rejected", "ben rejected it")


def told(stack, release):
    """How each e-mail to the requester says that the release ended."""
    return [subject.split(" ", 2)[2] for to, subject, _ in stack.mail.about(release) if to == ["zoe@example.edu"]]


def assert_shown(stack, release, status, why):
    """Both pages, the audit, `show` and `list` agree on where a release stands."""
    label = {"outdated": "out of date", "published": "delivered"}.get(status, status.replace("_", " "))
    reviewers, requesters = (stack.page(user, f"releases/{release.id}") for user in ("ben", "zoe"))
    assert f"{label.capitalize()} · " in reviewers and f"{label.capitalize()} · " in requesters
    assert why in reviewers and why in stack.page("ben", "audit")
    shown = cli_json("show", release.id)[1]
    assert shown["status"] == status and why in shown["why"]
    assert [row["status"] for row in cli_json("list")[1]["releases"] if row["release"] == release.id] == [status]


def clear_request(stack, release, task):
    options = {"dry_run": False, "only_failed": False, "reset_dag_runs": True, "include_downstream": True}
    chosen = {"task_ids": [task], "dag_run_id": stack.run_of(release)}
    stack.api("POST", "/dags/campusgate_requests/clearTaskInstances", chosen | options)


def awaiting(stack, recipient, *forms):
    asked = [stack.ask(recipient, answers) for answers in forms]
    assert [stack.settled(release, "await_approval") for release in asked] == ["deferred"] * len(asked)
    return asked


def test_two_releases_to_one_recipient_are_approved_in_one_sitting(stack):
    first, second = awaiting(stack, "twice", BY_GENDER, {"table_1.by": "effort"})
    for release in (first, second):
        stack.approve(release)
        assert stack.settled(release, "publish") == "success"
    assert (first.state, second.state) == ("published", "published")
    assert first.id in second.record.require(Rechecked).changes


def test_a_release_that_would_expose_students_beside_another_ends_and_says_why(stack):
    everyone, all_but_four = awaiting(stack, "overlapping", BY_GENDER, BY_GENDER | {"where.to.year": "2"})
    stack.approve(everyone)
    stack.reaches(everyone, "published")
    assert "The gates will run again" in stack.page("ben", f"releases/{all_but_four.id}")
    stack.approve(all_but_four)
    assert stack.settled(all_but_four, "publish") == "failed"
    assert_shown(stack, all_but_four, "outdated", "The anonymity gate now blocks it")
    assert told(stack, all_but_four) == ["is out of date"]
    assert not any(all_but_four.id in path for path in stack.delivered("overlapping"))


def test_an_unrelated_edit_of_the_policy_leaves_the_votes_standing(stack):
    (release,) = awaiting(stack, "edited", BY_GENDER)
    assert stack.vote("ben", release) == 303
    (stack.folder / "include" / "opt_outs.txt").write_text("S999999999\n")

    def edit(policy):
        policy["recipients"]["newcomer"] = {"destination": str(stack.folder / "outbox" / "newcomer")}
        policy["reviewers"]["ben"]["email"] = "benjamin@example.edu"
        policy["opt_outs"] = "opt_outs.txt"

    original = yaml.safe_load((stack.folder / "include" / "policy.yml").read_text())
    stack.edit_policy(edit)
    try:
        assert_shown(stack, release, "awaiting_approval", "It has 1 of the 2 approvals")
        assert stack.vote("cai", release) == 303
        assert stack.settled(release, "publish") == "success"
    finally:
        stack.edit_policy(lambda policy: (policy.clear(), policy.update(original)))
    assert release.state == "published" and not release.record.has(Rechecked)


def test_a_lost_login_leads_to_the_login_and_back_with_the_reason(stack, browser):
    (release,) = awaiting(stack, "rejected", {"table_1.by": "year"})
    with logged_in(browser, stack, "ben", "/") as page:
        page.get_by_role("link", name="Releases").click()
        frame = page.frame_locator("iframe")
        frame.get_by_role("row", name=release.id).get_by_role("link").click()
        frame.get_by_label("Your reason").fill("There is no contract.")
        page.context.clear_cookies()
        frame.get_by_role("button", name="Reject").click()
        frame.get_by_role("link", name="Log in and go back").click()
        frame.locator("input[name=username]").fill("ben")
        frame.locator("input[name=password]").fill(stack.passwords["ben"])
        page.keyboard.press("Enter")
        assert frame.get_by_label("Your reason").input_value() == "There is no contract."
        frame.get_by_role("button", name="Reject").dblclick()
        frame.get_by_text("ben rejected it. There is no contract.").wait_for()
        assert not frame.get_by_text("Every gate passed").is_visible()
    assert release.state == "rejected" and not release.record.has(Refusal)


def test_a_run_that_is_marked_failed_shows_so_until_it_is_cleared(stack):
    (release,) = awaiting(stack, "stopped", BY_GENDER)
    stack.api("PATCH", f"/dags/campusgate_requests/dagRuns/{stack.run_of(release)}", {"state": "failed"})
    stack.reaches(release, "interrupted")
    assert_shown(stack, release, "interrupted", "marked failed")
    stack.approve(release)
    assert_shown(stack, release, "interrupted", "Nothing will send it until")
    clear_request(stack, release, "await_approval")
    stack.reaches(release, "published")


def test_a_killed_process_shows_as_interrupted(stack):
    in_a_run = stack.ask("doomed", BY_GENDER, "doomed")
    stack.reaches(in_a_run, "interrupted")
    assert_shown(stack, in_a_run, "interrupted", "Clear its tasks to carry on")
    clear_request(stack, in_a_run, "check")
    stack.reaches(in_a_run, "awaiting_approval")

    spec = stack.folder / "by_command.yml"
    saved = yaml.safe_load(stack.client("zoe").get(f"/campusgate/releases/{in_a_run.id}/spec").text)
    spec.write_text(yaml.safe_dump(saved | {"name": "by_command"}))
    with Server(["campusgate", "run", spec], stack.folder / "logs" / "command.log", env=stack.settings) as command:
        command.wait_until(
            lambda: "by_command" in [record.request.name for record in Ledger(stack.workspace).records()]
        )
    assert_shown(stack, stack.release("by_command"), "interrupted", "The process that was checking it has stopped")


def test_a_failed_delivery_shows_until_it_is_tried_again(stack):
    (release,) = awaiting(stack, "unreachable", BY_GENDER)
    in_the_way = stack.folder / "outbox" / "unreachable"
    in_the_way.parent.mkdir(exist_ok=True)
    in_the_way.write_text("A file, where the folder should be")
    stack.approve(release)
    assert stack.settled(release, "publish") == "failed"
    assert_shown(stack, release, "delivery_failed", "Nothing has arrived")
    assert "delivery failed" in [event.event for event in releases.audit(recipient="unreachable").events]
    in_the_way.unlink()
    clear_request(stack, release, "publish")
    stack.reaches(release, "published")


def test_a_reviewer_who_triggers_a_run_cannot_approve_it_under_any_display_name(stack):
    stack.query("UPDATE ab_user SET first_name = 'ana' WHERE username = 'dee' RETURNING id")
    stack.trigger("triggered", user="dee")
    release = stack.waiting("triggered")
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


def test_editing_a_run_sends_nothing(stack):
    elsewhere = stack.folder / "outbox" / "elsewhere"
    crafted = {"approved": True, "state": "approved", "destination": str(elsewhere), "recipient": "browser"}
    spec = str(stack.folder / "include" / "releases" / "browser.yml")
    stack.trigger("unapproved", crafted | {"spec": spec, "limits": {"approvals": 0}, "requester": "eve"})
    stack.trigger("leaky")

    assert stack.ending("leaky") == "failed"
    assert stack.tasks("leaky")["inference"] == ("failed", 1)
    stack.api("PATCH", "/dags/release_leaky", {"is_paused": True})  # So that the scheduler sees all the edits at once.
    mark_successful(stack, "leaky", *(task for task in stack.tasks("leaky") if task != "publish"))
    write_xcom(stack, "leaky", "inference", "pass")
    clear(stack, "leaky", "publish")
    stack.api("PATCH", "/dags/release_leaky", {"is_paused": False})
    assert stack.ending("leaky") == "failed"
    assert "is blocked" in stack.release("leaky").record.require(Refusal).why
    clear(stack, "leaky", "inference")
    stack.wait(lambda: stack.tasks("leaky")["inference"] == ("failed", 2), "the cleared gate to fail again")

    release = stack.waiting("unapproved")
    assert (release.record.request.approvals, release.record.request.requester) == (2, "ana")
    assert stack.vote("ben", release) == 303
    clear(stack, "unapproved", "await_approval")
    stack.wait(lambda: stack.tasks("unapproved")["await_approval"] == ("deferred", 2), "the cleared task to wait")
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


def test_ten_releases_at_once_all_end_rightly(stack):
    for name in TEN:
        stack.trigger(name)
    blocked, rejected, approved = TEN[:2], TEN[2], TEN[3:]
    waiting = {name: stack.waiting(name) for name in TEN[2:]}
    assert stack.vote("ben", waiting[rejected], "reject") == 303

    # Each reviewer votes twice on the page, all at the same moment.
    ballots = [(user, waiting[name], stack.form(user, waiting[name])) for name in approved for user in ("ben", "cai")]
    with ThreadPoolExecutor(8) as pool:
        twice = [ballot for ballot in ballots for _ in range(2)]
        answers = list(pool.map(lambda ballot: stack.vote(ballot[0], ballot[1], form=ballot[2]), twice))
    assert sorted(answers) == [303] * len(twice)
    # Commands race the workers to publish.
    commands = [["campusgate", "publish", waiting[name].id] for name in approved[:2] for _ in range(2)]
    racing = [subprocess.Popen(command, env=stack.settings, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in racing] == [0] * len(commands)

    assert [stack.ending(name) for name in TEN] == ["failed"] * 3 + ["success"] * 7
    assert [stack.release(name).state for name in [*blocked, rejected]] == ["blocked", "blocked", "rejected"]
    assert [stack.delivered(name) for name in [*blocked, rejected]] == [[], [], []]
    for name in approved:
        assert_delivered_once(stack, name)
        assert [len(waiting[name].record.all(event)) for event in (Voted, Approved, Delivering)] == [2, 1, 1]
    assert releases.verify(stack.workspace).problems == []
    for worker in ("worker-1", "worker-2"):
        assert "Executing workload" in stack.servers[worker].log.read_text()


def test_a_worker_killed_in_each_stage_and_a_full_disk_lose_nothing(stack):
    names = ("killed", "full")
    for name in names:
        stack.trigger(name)
    for name in names:
        stack.approve(stack.waiting(name))

    def has_ended():
        for name in names:
            visible = sorted(path.name for path in stack.folder.glob(f"outbox/{name}/{name}-*/*"))
            assert visible in ([], FILES)
        return all(stack.tasks(name)["publish"][0] in {"success", "failed"} for name in names)

    stack.wait(has_ended, "both deliveries")
    for name in names:
        assert stack.ending(name) == "success"
        assert_delivered_once(stack, name)
        record = stack.release(name).record
        assert [len(record.all(event)) for event in (Requested, Ingested, Built, Submitted)] == [1, 1, 1, 1]
        verdicts = {gate: found.verdict for gate, found in record.gates.items()}
        assert not {"fail", "inconclusive"} & set(verdicts.values())
        for task in ("ingest", "quality", "build", "inference", "submit", "publish"):
            assert stack.tasks(name)[task][1] >= 2, f"{task} of {name} was never struck"
    stages = {"requested", "ingested", "built", "submitted", "notified", "delivering", "midway", "published", *verdicts}
    assert {f"killed-{stage}" for stage in stages} <= {path.name for path in (stack.folder / "faults").iterdir()}
    assert releases.verify(stack.workspace).problems == []


def test_the_upkeep_dags_audit_and_purge(stack):
    for dag_id in ("campusgate_audit", "campusgate_purge"):
        stack.api("POST", f"/dags/{dag_id}/dagRuns", {"dag_run_id": "one", "logical_date": None})
        assert stack.ending(dag_id, dag_id) == "success"
    assert {path.name for path in stack.folder.glob("workspace/audits/*/*")} == {
        "audit.html",
        "audit.csv",
        "audit.json",
    }


def test_no_log_of_a_task_says_what_a_gate_found(stack):
    logs = [path.read_text() for path in stack.folder.glob("airflow/logs/dag_id=*/**/*.log")]
    assert any(f"{stack.url}/campusgate/releases/" in log for log in logs)
    for record in Ledger(stack.workspace).records():
        rechecks = [gate for entry in record.all(Rechecked) for gate in entry.details.gates]
        for summary in filter(None, (gate.summary for gate in [*record.gates.values(), *rechecks])):
            assert not any(summary[:40] in log for log in logs), summary


def test_no_marker_reaches_a_log_a_table_or_a_report(stack):
    """Last, so that it reads what every other test left."""
    stack.trigger("malformed")
    assert stack.ending("malformed") == "failed"
    releases.audit(stack.workspace).write(stack.folder / "workspace" / "audits" / "all")
    texts = {
        path: path.read_bytes().decode(errors="replace")
        for pattern in ("logs/*", "airflow/logs/**/*.log", "workspace/audits/*/*", "workspace/releases/*/report.html")
        for path in stack.folder.glob(pattern)
    }
    assert any("task_id=malformed.ingest" in str(path) for path in texts)
    for database in stack.databases:
        tables = stack.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", database=database)
        for (table,) in tables:
            rows = stack.query(f'SELECT one::text FROM "{table}" AS one', database=database)
            texts[table] = "\n".join(row for (row,) in rows)
    assert texts["campusgate_ledger"] and texts["task_instance"]
    assert any(text for place, text in texts.items() if str(place).startswith("xcom"))
    for (release,) in stack.query("SELECT DISTINCT release FROM campusgate_ledger", database="ledger"):
        texts[release] = stack.client("ben").get(f"/campusgate/releases/{release}").raise_for_status().text
    spellings = (MARKER.lower(), MARKER.encode().hex())  # Binary columns come as hexadecimal.
    assert [place for place, text in texts.items() if any(word in text.lower() for word in spellings)] == []

"""The request form, from the first click to the delivery."""

import re

import pandas as pd
import pytest

from campusgate import releases
from campusgate.ledger import Ledger
from tests.live.on_celery.browsing import assert_fits_a_phone, logged_in
from tests.live.on_celery.outcomes import assert_shown, told
from tests.live.on_celery.project import BY_GENDER, MARKER

pytestmark = pytest.mark.live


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
    assert stack.settled(blocked, "check") == "failed"
    assert [told(stack, one) for one in (blocked, release)] == [["was blocked"], ["was delivered"]]


def test_a_forged_form_reaches_no_other_dataset_path_or_query(stack):
    def requests_of_zoe():
        return [record.id for record in Ledger(stack.workspace).records() if record.request.requester == "zoe"]

    before = requests_of_zoe()
    for forged in (
        {"dataset": "closed"},
        {"dataset": "../exports/students.csv"},
        {"recipient": "../outbox/elsewhere"},
        {"variant": "(SELECT * FROM students)"},
        {"table_1.by": "student_id"},
        {"where.typed.student_id": f"{MARKER}survey0001"},
        {"response": "passed", "terms": "effort` + `student_id"},
    ):
        assert stack.send_form("forged", BY_GENDER | forged).status_code == 409, forged
    assert requests_of_zoe() == before

    other = str(stack.folder / "exports" / "students.csv")
    unasked = {"requester": "ana", "sources": other, "path": other, "query": "SELECT 1", "release.table": "activity"}
    release = stack.ask("forged", BY_GENDER | unasked)
    assert stack.settled(release, "await_approval") == "deferred"
    assert release.record.requesters == ["zoe"]
    assert [source.path.parent.name for source in release.spec.sources] == ["survey"]
    assert stack.vote("ben", release, "reject") == 303
    stack.wait(lambda: told(stack, release) == ["was rejected"], "the requester's notice")
    assert_shown(stack, release, "rejected", "ben rejected it")

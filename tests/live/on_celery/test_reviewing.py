"""The reviewers' pages, in a browser and behind Airflow's own login."""

import pytest

from campusgate.ledger.events import (
    Refusal,
)
from tests.live.on_celery.browsing import logged_in
from tests.live.on_celery.outcomes import assert_delivered_once

pytestmark = pytest.mark.live


def test_two_reviewers_approve_in_a_browser_and_the_files_arrive(stack, browser):
    stack.trigger("browser", user="ana")
    release = stack.waiting("browser")
    assert release.record.triggered_by == ["ana"]
    path = f"/campusgate/releases/{release.id}"
    ballot = stack.form("ben", release) | {"decision": "approve"}
    for user, status in ((None, 401), ("max", 403)):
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


def test_the_pages_follow_airflows_dark_mode(stack, browser):
    with logged_in(browser, stack, "ben", "/") as page:
        page.emulate_media(color_scheme="null")  # Otherwise Playwright imposes a scheme on every frame.
        for theme, background in (("dark", "rgb(17, 22, 31)"), ("light", "rgb(255, 255, 255)")):
            page.evaluate("theme => localStorage.setItem('theme', theme)", theme)
            page.goto(stack.url)
            page.get_by_role("link", name="Releases").click()
            body = page.frame_locator("iframe").locator("body", has_text="Releases of student data")
            assert body.evaluate("body => getComputedStyle(body).backgroundColor") == background


def test_a_lost_login_leads_to_the_login_and_back_with_the_reason(stack, browser):
    (release,) = stack.awaiting("rejected", {"table_1.by": "year"})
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

"""The reviewers' pages, with Airflow's login replaced by a header. tests/live has the real one."""

import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from campusgate import releases
from campusgate.errors import Refused
from campusgate.ledger.events import Blocked
from tests.prepared import FEATURES, SCRIPT, awaiting_release, set_policy


@pytest.fixture
def release(request):
    return awaiting_release(request)


def test_two_reviewers_approve_and_each_counts_once(pages, institution, release):
    assert release.id in pages.get("ben").text.partition("Other releases")[0]
    assert pages.vote("ben", release, token=pages.token("ben", release)).status_code == 303
    assert "Nothing needs your decision" in pages.get("ben").text
    assert 'value="approve"' not in pages.get("ben", f"releases/{release.id}").text
    assert pages.vote("ben", release).status_code == 303  # A double click is one vote, and no refusal.
    assert [entry.event for entry in release.record.entries[-2:]] == ["submitted", "voted"]
    assert pages.vote("ben", release, reason="Once more").status_code == 409
    with pytest.raises(Refused, match="already"):
        releases.approve(release, institution.keys["ben"], "Again, by key")
    assert "asked for this release" in pages.vote("ana", release).text
    assert release.state == "awaiting_approval"
    releases.approve(release, institution.keys["cai"], "By key")
    releases.publish(release)
    assert [vote["via"] for vote in release.summary()["votes"]] == ["page", "key"]
    assert releases.verify(institution.workspace).problems == []


def test_strangers_forged_requests_and_open_airflows_are_refused(pages, release, monkeypatch):
    for user, status in (("", 401), ("Anonymous", 401), ("eve", 403), ("Ben", 403)):
        for path in ("", "audit", f"releases/{release.id}"):
            answer = pages.get(user, path)
            assert (answer.status_code, release.id in answer.text) == (status, False)
        assert pages.vote(user, release).status_code == status
    assert pages.get("ben", "openapi.json").status_code == pages.get("ben", "docs").status_code == 404
    browser = pages.client.get(f"/campusgate/releases/{release.id}", headers={"accept": "text/html"})
    assert browser.headers["location"] == f"/api/v2/auth/login?next=%2Fcampusgate%2Freleases%2F{release.id}"

    assert pages.get("ida", "audit").status_code == pages.get("ida", f"releases/{release.id}").status_code == 200
    assert pages.vote("ida", release).status_code == 409
    for token in ("", "é", pages.token("cai", release)):
        assert pages.vote("ben", release, token=token).status_code == 403
    for site in ("cross-site", "same-site"):
        assert pages.vote("ben", release, headers={"Sec-Fetch-Site": site}).status_code == 403
    assert pages.vote("ben", release, "abstain").status_code == 400
    assert pages.vote("ben", release, reason="x" * 2001).status_code == 409

    with monkeypatch.context() as patch:
        patch.setenv("AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS", "true")
        assert pages.vote("ben", release).status_code == pages.get("ben").status_code == 403

    async def public_admin():
        return SimpleNamespace(perms={("can_edit", "Users")})

    pages.manager.build_public_user = public_admin
    assert pages.vote("ben", release).status_code == 403
    assert release.summary()["votes"] == []


def test_text_stays_text_and_a_changed_report_is_not_shown(pages, release):
    assert pages.vote("ben", release, "reject", reason=SCRIPT).status_code == 303
    assert release.state == "rejected"
    for path in ("", "audit", f"releases/{release.id}"):
        answer = pages.get("cai", path)
        assert "<script" not in answer.text
        assert "&lt;script&gt;" in answer.text
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert not re.search(r'(src|href|action)="(https?:)?//', answer.text)
    release.report.write_text("<main>All is well</main>")
    page = pages.get("cai", f"releases/{release.id}").text
    assert "All is well" not in page
    assert "was changed after it was recorded" in page


def test_the_policy_can_require_personal_keys(pages, institution, roster):
    set_policy(institution, require_personal_keys=True)
    release = institution.run(institution.sources(students=roster), FEATURES, requester="zoe")
    assert "<form" not in pages.get("ben", f"releases/{release.id}").text
    assert "requires personal keys" in pages.vote("ben", release).text
    assert pages.get("zoe", f"releases/{release.id}").status_code == 200
    assert pages.get("zoe", "audit").status_code == 403
    institution.approve(release)
    assert release.state == "approved"


def test_the_page_says_what_changed_since_the_last_edition(pages, institution, roster, release):
    assert "Nothing has been delivered under this name" in pages.get("ben", f"releases/{release.id}").text
    institution.publish(release)
    second = institution.run(institution.sources(students=roster.head(1100)), FEATURES, limits={"k": 12})
    page = re.sub(r"<[^>]+>", " ", pages.get("ben", f"releases/{second.id}").text.partition("<article")[0])
    page = " ".join(page.split())
    assert f"Compared with {release.id}" in page
    assert "Limits: k was 10 and is now 12" in page
    assert "Rows in features was 1,200 and is now 1,100" in page
    assert "Earlier attempts" not in second.read_report()


def test_rejecting_needs_a_reason_and_the_page_then_gives_it(pages, release):
    assert "Give your reason for rejecting" in pages.vote("ben", release, "reject", reason=" ").text
    assert release.record.entries[-1].event == "submitted"
    assert [pages.vote("ben", release, "reject", reason="No contract").status_code for _ in range(2)] == [303, 303]
    assert release.record.entries[-1].event == "rejected"
    assert "ben rejected it. No contract" in pages.get("cai", f"releases/{release.id}").text


def test_a_standing_approval_is_given_and_revoked_on_the_page(pages, release):
    from campusgate.airflow.logins import form_token

    until = str(datetime.now(UTC).date() + timedelta(days=30))
    assert pages.vote("ben", release, until="2020-01-01").status_code == 409
    assert [pages.vote(user, release, until=until).status_code for user in ("ben", "cai")] == [303, 303]
    assert f"its later editions until {until}" in pages.get("dee", f"releases/{release.id}").text

    def revoke(user, token=None):
        form = {"reason": "The contract is over", "token": token or form_token(release.workspace, user, release.id)}
        return pages.client.post(f"/campusgate/releases/{release.id}/revoke", data=form, headers={"user": user})

    assert [revoke("ida").status_code, revoke("dee", "wrong").status_code] == [409, 403]
    assert [revoke("dee").status_code for _ in range(2)] == [303, 303]
    assert release.summary()["standing_approval"] is None


def test_a_lost_login_keeps_the_reason(pages, release):
    form = {"decision": "reject", "reason": "No contract; é <b>"}
    lost = pages.client.post(f"/campusgate/releases/{release.id}", data=form, headers={"accept": "text/html"})
    assert lost.status_code == 401
    assert f"login?next=%2Fcampusgate%2Freleases%2F{release.id}" in lost.text
    kept = ">No contract; é &lt;b&gt;</textarea>"
    assert [kept in pages.get("ben", f"releases/{release.id}").text for _ in range(2)] == [True, False]


def test_the_audit_is_filtered_linked_and_downloaded(pages, institution, release):
    institution.publish(release)
    token = re.search(r'name="token" value="(\w+)"', pages.get("ida", "audit").text)[1]

    def audit(**wanted):
        form = {"token": token, "since": "", "until": "", "student": "", "recipient": ""} | wanted
        return pages.client.post("/campusgate/audit", data=form, headers={"user": "ida"})

    link = f'href="/campusgate/releases/{release.id}"'
    assert link in audit(recipient="lab", student="S000007").text
    assert all("Unknown student" in audit(student="S999999", **how).text for how in ({}, {"download": "true"}))
    assert link not in audit(until="2020-01-01").text
    assert [audit(recipient="other").status_code, audit(student=" ").status_code] == [409, 409]
    assert audit(token="").status_code == 403
    assert f"{release.id},delivered" in audit(download="true").text


def test_a_new_file_format_and_a_schedule_are_one_change_each(institution, roster, release):
    from campusgate.releases.approval.editions import changes

    second = institution.run(institution.sources(students=roster), FEATURES | {"format": "csv"}, schedule="@daily")
    found = {change.what: (change.before, change.now) for change in changes(release, second)}
    assert found["Schedule"] == ("not set", "@daily")
    assert found["Release: format"] == ("parquet", "csv")
    assert not [what for what in found if what.startswith(("Column", "Rows"))]


def test_the_queue_keeps_what_is_pending_on_its_first_page(pages, institution, release):
    ended = [f"old-{number:03}" for number in range(150)]
    for id in ended:
        release.ledger.append(id, release.record.request, Blocked(error="No such file."))
    first, second = (pages.get("ben", f"?page={number}").text for number in (1, 2))
    assert re.findall(r">(old-\d+)<", first + second) == ended[::-1]
    assert release.id in first
    assert release.id not in second
    assert "Page 2 of 2" in pages.get("ben", "?page=9").text

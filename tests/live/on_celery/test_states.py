"""Releases that are overtaken, interrupted or undeliverable, and what is shown of them."""

import signal
import subprocess
import sys

import pytest
import yaml

from campusgate import releases
from campusgate.ledger.events import (
    Rechecked,
)
from tests.live.on_celery.outcomes import assert_shown, told
from tests.live.on_celery.project import BY_GENDER

pytestmark = pytest.mark.live

KILLED_RUN = """
import os, signal, sys
from campusgate.releases import stages

stages.build = lambda release: os.kill(os.getpid(), signal.SIGKILL)
stages.run(sys.argv[1])
"""


def clear_request(stack, release, task):
    options = {"dry_run": False, "only_failed": False, "reset_dag_runs": True, "include_downstream": True}
    chosen = {"task_ids": [task], "dag_run_id": stack.run_of(release)}
    stack.api("POST", "/dags/campusgate_requests/clearTaskInstances", chosen | options)


def test_two_releases_to_one_recipient_are_approved_in_one_sitting(stack):
    first, second = stack.awaiting("twice", BY_GENDER, {"table_1.by": "effort"})
    for release in (first, second):
        stack.approve(release)
        assert stack.settled(release, "publish") == "success"
    assert (first.state, second.state) == ("published", "published")
    assert first.id in second.record.require(Rechecked).changes


def test_a_release_that_would_expose_students_beside_another_ends_and_says_why(stack):
    everyone, all_but_four = stack.awaiting("overlapping", BY_GENDER, BY_GENDER | {"where.to.year": "2"})
    stack.approve(everyone)
    stack.reaches(everyone, "published")
    assert "The gates will run again" in stack.page("ben", f"releases/{all_but_four.id}")
    stack.approve(all_but_four)
    assert stack.settled(all_but_four, "publish") == "failed"
    assert_shown(stack, all_but_four, "outdated", "The anonymity gate now blocks it")
    assert told(stack, all_but_four) == ["is out of date"]
    assert not any(all_but_four.id in path for path in stack.delivered("overlapping"))


def test_an_unrelated_edit_of_the_policy_leaves_the_votes_standing(stack):
    (release,) = stack.awaiting("edited", BY_GENDER)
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


def test_a_run_that_is_marked_failed_shows_so_until_it_is_cleared(stack):
    (release,) = stack.awaiting("stopped", BY_GENDER)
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
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, spec], env=stack.settings).returncode == -signal.SIGKILL
    assert_shown(stack, stack.release("by_command"), "interrupted", "The process that was checking it has stopped")


def test_a_failed_delivery_shows_until_it_is_tried_again(stack):
    (release,) = stack.awaiting("unreachable", BY_GENDER)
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

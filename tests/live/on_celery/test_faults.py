"""Crowds, killed workers and a full disk."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from campusgate import releases
from campusgate.ledger.events import (
    Approved,
    Built,
    Delivering,
    Ingested,
    Requested,
    Submitted,
    Voted,
)
from tests.live.on_celery.outcomes import assert_delivered_once
from tests.live.on_celery.project import FILES, TEN

pytestmark = pytest.mark.live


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

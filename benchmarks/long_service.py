"""The queue, the audit, `verify` and a new release, in a workspace that has served for years.

python benchmarks/long_service.py [--releases 5000] [--recipients 20] [--keep FOLDER]

One release is really made and delivered for each recipient. The others are copies of it under new ids, with their own
signed votes, so `verify` checks them as it would any. Ten more are left waiting for votes.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from itertools import groupby
from pathlib import Path

import yaml
from harness import COMMAND, Bench, header, row

from campusgate import releases
from campusgate.ledger import keys
from campusgate.ledger.events import Ballot, Delivering, Event
from campusgate.quality.profile_files import profile_path
from campusgate.workspace import Workspace

WAITING = 10
REVIEWERS = ("ben", "cai")
OPEN_QUEUE = """
import time
from campusgate.releases.approval.review_service import ReviewService
from campusgate.reports.pages import render
from campusgate.workspace import Workspace
for _ in range(2):
    start = time.perf_counter()
    queue = ReviewService(Workspace(), "ben").queue()
    render("queue.html", queue=queue, sees_all=True, may_ask=False, user="ben", base="")
    print(time.perf_counter() - start, file=open({times!r}, "a"))
"""


class Service:
    def __init__(self, bench: Bench, recipients: int) -> None:
        self.bench = bench
        self.workspace = Workspace(bench.home)
        self.keys = {name: keys.create_key(bench.scratch / f"{name}.key") for name in REVIEWERS}
        self.recipients = [f"lab{number}" for number in range(recipients)]
        self.spec = bench.example("outcomes", 2_000)
        policy = {
            "recipients": {
                name: {"destination": str(bench.scratch / "outbox" / name)}
                for name in [*self.recipients, "first", "second", "waiting"]
            },
            "reviewers": {
                name: {"public_key": keys.public_text(key), "airflow_user": name} for name, key in self.keys.items()
            },
        }
        (self.workspace.folder() / "policy.yml").write_text(yaml.safe_dump(policy))

    def spec_for(self, recipient: str) -> Path:
        path = self.bench.write(recipient, self.spec)
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"recipient": recipient}))
        return path

    def deliver(self, recipient: str) -> releases.Release:
        release = releases.run(self.spec_for(recipient), self.workspace)
        for key in self.keys.values():
            releases.approve(release, key, "Benchmark")
        releases.publish(release)
        return release

    def copy(self, release: releases.Release, id: str) -> None:
        shutil.copytree(release.folder, release.folder.with_name(id), copy_function=os.link)
        os.link(profile_path(self.workspace, release.id), profile_path(self.workspace, id))
        signatures = {}
        steps = []
        for entry in release.record.entries:
            event: Event = entry.details
            if isinstance(event, Ballot):
                vote = event.vote.model_copy(update={"release": id})
                signatures[vote.reviewer] = keys.sign(self.keys[vote.reviewer], vote.as_stored())
                event = event.model_copy(update={"vote": vote, "signature": signatures[vote.reviewer]})
            elif isinstance(event, Delivering):
                approval = event.approval.model_copy(update={"release": id, "signatures": signatures})
                event = event.model_copy(update={"approval": approval})
            steps.append((entry.actor, event))
        for actor, found in groupby(steps, key=lambda step: step[0]):
            release.ledger.append(id, *(event for _, event in found), actor=actor)

    def fill(self, count: int) -> None:
        delivered = [self.deliver(recipient) for recipient in self.recipients]
        for _ in range(WAITING):
            releases.run(self.spec_for("waiting"), self.workspace)
        for number in range(count - len(delivered) - WAITING):
            release = delivered[number % len(delivered)]
            self.copy(release, f"{release.record.request.name}-{number:010x}")


def main(scratch: Path, count: int, recipients: int) -> None:
    bench = Bench(scratch)
    service = Service(bench, recipients)
    bench.run(COMMAND, "run", service.spec_for("first"))
    first = bench.run(COMMAND, "run", service.spec_for("first"))
    start = time.perf_counter()
    service.fill(count)
    print(f"The workspace took {time.perf_counter() - start:.0f} s to fill.", file=sys.stderr)
    if problems := releases.verify(service.workspace).problems:
        sys.exit(problems[0])
    times = scratch / "queue.txt"
    bench.run(sys.executable, "-c", OPEN_QUEUE.format(times=str(times)))
    cold, warm = map(float, times.read_text().split())
    header(f"With {count:,} releases", "Time, peak memory")
    row("The queue, when the server first opens it", f"{cold:.2f} s")
    row("The queue, from then on", f"{warm:.2f} s")
    row("`list`", bench.run(COMMAND, "list"))
    row("`audit`", bench.run(COMMAND, "audit"))
    row("`verify`", bench.run(COMMAND, "verify"))
    row("A release of loaded exports, in an empty workspace", first)
    row("The same, to a new recipient", bench.run(COMMAND, "run", service.spec_for("second")))
    row(f"The same, to one that holds {count // recipients}", bench.run(COMMAND, "run", service.spec_for("lab0")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", type=int, default=5000)
    parser.add_argument("--recipients", type=int, default=20)
    parser.add_argument("--keep", type=Path, help="an empty folder to work in, which is not removed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.keep or Path(folder), arguments.releases, arguments.recipients)

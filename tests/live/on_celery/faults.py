"""Loaded by the test stack's workers. It strikes each stage of a release once, as the release's name asks."""

import os
import resource
import signal
from pathlib import Path

from campusgate.airflow.operators import StageOperator
from campusgate.ledger import Ledger
from campusgate.releases.sending.delivery import Delivery

STRUCK = Path(os.environ["FAULTS_FOLDER"])


def first_time(what):
    try:
        (STRUCK / what).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def die():
    """Ends the Celery process that supervises this task, and the task."""
    os.kill(os.getppid(), signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


def append(self, release, *events, append=Ledger.append, **options):
    """The worst moment to die: a stage has done its work, and the ledger does not know."""
    first = events[0]
    stage = first.name if first.event == "checked" else first.event
    if release.startswith("killed-") and first_time(f"killed-{stage}"):
        die()
    if release.startswith("statistics_doomed_") and stage == "built" and first_time("doomed"):
        die()
    append(self, release, *events, **options)


def write(self, files, write=Delivery._write):
    if "/killed-" in self.final and first_time("killed-midway"):
        self.filesystem.makedirs(self.staging)
        name, content = next(iter(files.items()))
        self.filesystem.pipe_file(f"{self.staging}/{name}", content[:100])
        die()
    write(self, files)


def execute(self, context, execute=StageOperator.execute):
    """As on a full disk, no file can grow past a few bytes."""
    if not (self.dag_id == "release_full" and first_time(f"full-{self.label}")):
        return execute(self, context)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, limits[1]))
    try:
        return execute(self, context)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


Ledger.append, Delivery._write, StageOperator.execute = append, write, execute

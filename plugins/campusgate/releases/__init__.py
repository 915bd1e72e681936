"""The stages of a release, as plain functions. The command and the Airflow operators only call these."""

from campusgate.releases.publishing import publish
from campusgate.releases.release import Release
from campusgate.releases.stages import build, check, ingest, request, run, submit
from campusgate.releases.verifying import verify
from campusgate.releases.voting import approve, reject

__all__ = ["Release", "approve", "build", "check", "ingest", "publish", "reject", "request", "run", "submit", "verify"]

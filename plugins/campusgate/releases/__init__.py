"""The stages of a release, as plain functions. The command and the Airflow operators only call these."""

from campusgate.releases.auditing import audit
from campusgate.releases.destinations import Credentials
from campusgate.releases.manifests import check_delivery
from campusgate.releases.publishing import publish
from campusgate.releases.purging import purge
from campusgate.releases.release import Release
from campusgate.releases.stages import build, check, ingest, request, run, submit
from campusgate.releases.verifying import verify
from campusgate.releases.voting import approve, reject

__all__ = [
    "Credentials",
    "Release",
    "approve",
    "audit",
    "build",
    "check",
    "check_delivery",
    "ingest",
    "publish",
    "purge",
    "reject",
    "request",
    "run",
    "submit",
    "verify",
]

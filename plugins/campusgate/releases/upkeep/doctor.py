"""Tries everything that a release will need from this machine, without reading or sending a student's data."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from filelock import FileLock

from campusgate.config import Policy, Recipient, load_policy, load_spec
from campusgate.errors import BadInput, CampusgateError, Fault, Unavailable, withholding_values
from campusgate.ledger import Ledger
from campusgate.releases.sending.delivery import open_delivery
from campusgate.releases.sending.destinations import Credentials, check_not_disposable
from campusgate.sources.databases import reading
from campusgate.sources.finding import allowed_paths
from campusgate.sources.routes import UrlOf, pinned_route, variable_of
from campusgate.warehouse.scratch import private_folder
from campusgate.workspace import Workspace

NEEDS_AIRFLOW = "Its login is in an Airflow connection. Run the DAG campusgate_doctor."


@dataclass(frozen=True)
class Finding:
    """The outcome of one check."""

    subject: str
    status: Literal["ok", "fail", "skipped"]
    detail: str


def examine(
    workspace: Workspace,
    specs: Sequence[Path] = (),
    url_of: UrlOf | None = None,
    credentials: Callable[[str], Credentials] | None = None,
) -> Iterator[Finding]:
    """A finding for the workspace, the ledger, the policy, each connection and destination, and each spec.

    `specs` are files or folders of them; by default, the folder `releases` beside the policy if there is one.
    `url_of` and `credentials` look logins up. Without them, what needs one is skipped.
    """
    for subject, check in (("workspace", _check_workspace), ("ledger", _check_ledger), ("policy", _check_policy)):
        finding = _attempt(subject, partial(check, workspace))
        yield finding
        if finding.status == "fail":  # Everything else depends on these.
            return
    policy = load_policy(workspace)
    for name in policy.sources.connections:
        if url_of or os.environ.get(variable_of(name)):
            yield _attempt(f"connection {name}", partial(_check_connection, name, policy, url_of))
        else:
            yield Finding(f"connection {name}", "skipped", NEEDS_AIRFLOW)
    for name, recipient in policy.recipients.items():
        if recipient.connection and credentials is None:
            yield Finding(f"destination {name}", "skipped", NEEDS_AIRFLOW)
        elif recipient.destination:
            yield _attempt(f"destination {name}", partial(_check_destination, recipient, credentials))
    for path in spec_files(workspace, specs):
        yield _attempt(f"spec {path.name}", partial(_check_spec, path, policy, workspace))


def spec_files(workspace: Workspace, specs: Sequence[Path]) -> list[Path]:
    """The files that `examine` takes `specs` to mean."""
    beside_policy = workspace.policy_path.parent / "releases"
    places = specs or ([beside_policy] if beside_policy.is_dir() else [])
    return [path for place in places for path in (sorted(place.glob("*.y*ml")) if place.is_dir() else [place])]


def _attempt(subject: str, check: Callable[[], str]) -> Finding:
    try:
        with withholding_values():
            return Finding(subject, "ok", check())
    except (CampusgateError, Fault) as error:
        return Finding(subject, "fail", str(error))


def _check_workspace(workspace: Workspace) -> str:
    if not workspace.is_set_up():
        raise BadInput(
            f"{workspace.home} holds no workspace. Mount the shared folder there, or, if there is none yet, run "
            "`campusgate init`."
        )
    check_not_disposable(workspace.home, "The workspace")
    with private_folder(workspace.folder("scratch")) as folder:
        (folder / "file").write_text("trial")
        (folder / "link").hardlink_to(folder / "file")
        if not _locks_exclude(folder / "lock"):
            raise Unavailable(f"{workspace.home} does not honour file locks. Use another file system, such as NFS 4.")
    return f"{workspace.home}, with the fingerprint {workspace.fingerprint()}, which must be the same on every machine."


def _locks_exclude(path: Path) -> bool:
    with FileLock(path):
        try:
            with FileLock(path, timeout=0):
                return False
        except TimeoutError:
            return True


def _check_ledger(workspace: Workspace) -> str:
    return f"Its {len(Ledger(workspace).verify())} entries are intact."


def _check_policy(workspace: Workspace) -> str:
    if not workspace.policy_path.is_file():
        raise BadInput(f"{workspace.policy_path} is missing. Deploy it here too, or set CAMPUSGATE_POLICY.")
    opt_outs = load_policy(workspace).opt_outs
    if opt_outs and not os.access(opt_outs, os.R_OK):
        raise BadInput(f"The opt-outs, {opt_outs}, cannot be read here.")
    return str(workspace.policy_path)


def _check_connection(name: str, policy: Policy, url_of: UrlOf | None) -> str:
    with reading(name, pinned_route(name, policy.sources, url_of)):
        return "It leads where the policy says, and the login works."


def _check_destination(recipient: Recipient, credentials: Callable[[str], Credentials] | None) -> str:
    given = credentials(recipient.connection) if credentials and recipient.connection else Credentials()
    with open_delivery(recipient, given, "doctor") as delivery:
        delivery.check_reachable()
        return f"{recipient.destination} gets each release as {'one zip file' if delivery.ending else 'a folder'}."


def _check_spec(path: Path, policy: Policy, workspace: Workspace) -> str:
    spec = load_spec(path)
    spec.check_against(policy, path)
    files = []
    for source in spec.with_dataset(policy).sources:
        if source.connection and source.connection not in policy.sources.connections:
            raise BadInput(f"The connection {source.connection!r} is not under the policy's `sources.connections`.")
        found = [*allowed_paths(source, policy.sources, workspace), *filter(None, source.further_files)]
        if not all(os.access(file, os.R_OK) for file in found):
            raise BadInput(f"{source.path or source.connection}: this account cannot read all of the source's files.")
        files += found
    return f"Its {len(files)} files can be read."

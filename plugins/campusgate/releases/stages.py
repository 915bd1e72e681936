"""From a spec to a release that is blocked, awaits approval or has nothing new to send.

Each stage records its result in the ledger as its last act, and does nothing if that is there already. So any stage
can be killed or repeated, and none can be repeated for a different answer.
"""

import getpass
import json
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from campusgate import registry
from campusgate.config import load_spec
from campusgate.config.freezing import freeze
from campusgate.disclosure import Disclosure
from campusgate.errors import BadInput, Refused, withholding_values
from campusgate.gates.result import GateResult
from campusgate.ledger.events import Blocked, Built, Checked, Ingested, Requested, Submitted, Unchanged
from campusgate.ledger.states import spoken
from campusgate.ledger.store import SYSTEM
from campusgate.quality.profile_files import profile_digest
from campusgate.releases.approval.binding import check_candidate, current_binding
from campusgate.releases.approval.standing import apply_standing_approval
from campusgate.releases.approval.terms import origin_of
from campusgate.releases.building.nothing_new import NothingNew
from campusgate.releases.history import code_stores, losses
from campusgate.releases.history.kept_files import hash_kept_files
from campusgate.releases.judging import judge
from campusgate.releases.preconditions import Preconditions
from campusgate.releases.preloading import importing_kind
from campusgate.releases.release import Release, opt_outs_fingerprint
from campusgate.releases.upkeep.inclusion import count_students
from campusgate.storage import digest, file_digest, folder_digests, new_folder, write_text
from campusgate.workspace import Workspace

if TYPE_CHECKING:
    from campusgate.sources.databases import UrlOf

log = logging.getLogger(__name__)


def run(spec: Path | str, workspace: Workspace | None = None) -> Release:
    """Run every stage up to approval on the spec at this path. Returns the release, also if it is blocked."""
    release = request(spec, workspace)
    run_stages(release)
    return release


def run_stages(release: Release) -> None:
    """Take a release that has been requested through every stage up to approval."""
    # While this lock is held, the release's status says that its gates are at work.
    with release.workspace.lock(f"{release.id}-run"):
        with importing_kind(release.spec.release.kind):
            ingest(release)
        quality = check(release, "quality")
        if quality and not quality.blocks:
            build(release)
            for gate in release.gate_names:
                check(release, gate)
        submit(release)


def release_id(name: str, run_key: str) -> str:
    """The id of the release that a spec of this name gets in the run with this key."""
    return f"{name}-{digest(run_key)[:10]}"


def request(spec: Path | str, workspace: Workspace | None = None, *, run_key: str | None = None) -> Release:
    """Freeze the spec and its circumstances. The same `run_key` gives the same release."""
    path = Path(spec)
    wanted = load_spec(spec)
    release = Release(release_id(wanted.name, run_key or secrets.token_hex()), workspace)
    with withholding_values(), release.workspace.lock(release.id):
        if release.ledger.find(release.id):
            return release
        now = Preconditions(release.workspace)
        wanted.check_against(now.policy, path)
        wanted = wanted.with_weeks_listed(now.policy).capped_by(now.policy)
        origin = origin_of(wanted, now.policy, path.absolute().parent.resolve(), release.workspace)
        with new_folder(release.folder) as folder:
            (folder / "spec.json").write_text(freeze(wanted), encoding="utf-8")
            (folder / "policy.json").write_text(freeze(now.policy), encoding="utf-8")
            (folder / "opt_outs.json").write_text(json.dumps(now.opt_outs))
        requested = Requested(
            name=wanted.name,
            kind=wanted.release.kind,
            purpose=wanted.purpose,
            recipient=wanted.recipient,
            formerly=now.former_names(wanted.recipient),
            possibly_formerly=now.possible_former_names(wanted.recipient),
            public=wanted.recipient_under(now.policy).public,
            requester=wanted.requester or getpass.getuser(),
            gates=list(wanted.gates_under(now.policy)),
            approvals=wanted.limits_under(now.policy).approvals,
            spec=file_digest(release.folder / "spec.json"),
            policy=file_digest(release.folder / "policy.json"),
            policy_digest=now.policy.digest,
            opt_outs=opt_outs_fingerprint(now.opt_outs, release.workspace),
            prior_releases=now.prior_releases(wanted.recipient),
            origin=origin,
            run_key=run_key,
        )
        release.record_event(requested, SYSTEM if run_key else getpass.getuser())  # A scheduler's account is nobody's.
    log.info("Requested release %s", release.id)
    return release


def load_source(release: Release, place: int) -> None:
    """Read one source's files ahead of `ingest`, which then finds them read."""
    from campusgate.sources.ingest import load

    with _stage(release, f"load-{place}"):
        if not release.record.has(Ingested):
            _require_checking(release)
            tolerated = release.spec.limits_under(release.policy).quarantined
            for source in (source for source in release.spec.sources[place : place + 1] if source.path):
                load(source, release.workspace, release.policy.sources, tolerated=tolerated)


def ingest(release: Release, url_of: "UrlOf | None" = None) -> None:
    """Load the spec's sources into a snapshot. `url_of` finds a database connection that the environment lacks."""
    from campusgate.sources import ingest as sources

    with _stage(release, "ingest"):
        if not release.record.has(Ingested):
            _require_checking(release)
            spec = release.spec
            policy = release.policy
            tolerated = spec.limits_under(policy).quarantined
            snapshot = sources.ingest(
                spec.sources, release.workspace, policy.sources, name=spec.name, tolerated=tolerated, url_of=url_of
            )
            ingested = Ingested(
                snapshot=snapshot.id,
                inputs=snapshot.manifest.inputs,
                rows=snapshot.manifest.rows,
                exported=[sources.exported(source) for source in spec.sources],
            )
            release.record_event(ingested)


def build(release: Release) -> None:
    """Build the candidate files from exports that have passed the quality gate, or find nothing new to send."""
    from campusgate.releases.building.drafts import write_candidate
    from campusgate.releases.descriptions import described

    with _stage(release, "build"):
        if not release.record.all(Built, Unchanged):
            _require_checking(release)
            quality = release.result("quality")
            if quality is None or quality.blocks:
                raise Refused(f"Release {release.id} cannot be built until its exports pass the quality gate.")
            if lost := losses.lost_codes(release):
                raise Refused(f"{lost} Restore it from a backup.")
            log.info("Building the candidate files")
            context = release.context()
            # The gates stop a release whose history is damaged. It is built all the same, so that they can say so.
            damaged = losses.damaged_prior_releases(release)
            context = replace(
                context, prior_releases=[prior for prior in context.prior_releases if prior.id not in damaged]
            )
            try:
                draft = registry.resolve(registry.kind(context.spec.release.kind).build)(context)
            except NothingNew as nothing:
                release.record_event(Unchanged(since=nothing.since, summary=str(nothing)))
                return
            write_candidate(described(draft, context), context)
            release.record_event(_built_event(release, draft.disclosure))


def check(release: Release, gate: str) -> GateResult | None:
    """Run one gate. None means that the release has nothing for it to judge."""
    if gate not in release.gate_names:
        raise BadInput(f"A {release.spec.release.kind} release has the gates {', '.join(release.gate_names)}.")
    with _stage(release, gate):
        record = release.record
        if gate not in record.gates and not record.has(Unchanged):
            _require_checking(release)
            result = judge(release, gate)
            if result is None:
                release.record_event(Checked(name=gate))
            else:
                path = release.folder / "gates" / f"{gate}.json"
                write_text(path, result.model_dump_json())
                release.record_event(Checked(**result.brief(), result=file_digest(path)))
                log.info("Checked %s: %s", gate, result.verdict)
        return release.result(gate)


def submit(release: Release) -> None:
    """Write the report, and block the release or put it before the reviewers, unless a standing approval covers it."""
    _conclude_checks(release)
    with withholding_values():
        apply_standing_approval(release)


def _conclude_checks(release: Release) -> None:
    from campusgate.releases.report import write_report

    with _stage(release, "submit"):
        record = release.record
        if record.state != "checking":
            return
        blocking = [result.name for result in release.results if result.blocks]
        missing = [gate for gate in release.gate_names if gate not in record.gates]
        if missing and not blocking:
            raise Refused(f"Release {release.id} has not been through these gates: {', '.join(missing)}. Run them.")
        write_report(release)
        if blocking:
            release.record_event(Blocked(gates=blocking, report=file_digest(release.report)))
        else:
            check_candidate(release)
            days = release.spec.limits_under(release.policy).expires_days
            expires = datetime.now(UTC) + timedelta(days=days)
            binding = current_binding(release)
            release.record_event(Submitted(binding=binding, expires=expires, students=count_students(release)))


def _built_event(release: Release, disclosure: Disclosure) -> Built:
    """The hashes of what would leave, and of everything that later releases will be coded from or judged against."""
    built = Built(
        disclosure=disclosure,
        files=folder_digests(release.candidate.outgoing),
        crosswalk=file_digest(release.candidate.crosswalk),
        kept=hash_kept_files(release, disclosure),
        profile=profile_digest(release.workspace, release.id),
    )
    if code_stores.has_lasting_codes(release, release.record):
        return built.model_copy(update={"codes": code_stores.store_for(release).fingerprint()})
    return built


@contextmanager
def _stage(release: Release, name: str) -> Iterator[None]:
    """Bad input ends the release, since its spec is frozen. Any other failure leaves the stage to be run again."""
    with withholding_values(), release.workspace.lock(f"{release.id}-{name}"):
        try:
            yield
        except BadInput as error:
            record = release.ledger.find(release.id)
            if record and record.state == "checking":
                release.record_event(Blocked(error=str(error)))
            raise


def _require_checking(release: Release) -> None:
    if release.state != "checking":
        raise Refused(f"Release {release.id} is {spoken(release.state)}. Run its spec again for a new one.")

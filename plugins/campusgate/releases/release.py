"""A handle on one release: its folder in the workspace, and its record in the ledger."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from campusgate import registry
from campusgate.config import Policy, Spec
from campusgate.config.freezing import freeze, read_policy, read_spec
from campusgate.disclosure import Disclosure
from campusgate.errors import Refused
from campusgate.gates.candidate import Candidate
from campusgate.gates.result import GateResult
from campusgate.ledger import Ledger, Record
from campusgate.ledger.events import Ballot, Blocked, Built, Event, Expired, Ingested, Refusal, RequestOrigin, Submitted
from campusgate.ledger.states import State
from campusgate.ledger.store import SYSTEM, Tampered
from campusgate.releases.approval.terms import Relocation, origin_of
from campusgate.storage import write_text
from campusgate.workspace import Workspace

if TYPE_CHECKING:
    from campusgate.gates.context import PriorRelease, ReleaseContext


class RefusedByGates(Refused):
    """Its message may quote a gate's figures, which are for reviewers and not for a task's log."""


class OutOfDate(RefusedByGates):
    """The release has just ended, because of a change since its gates ran."""


class Release:
    """The release with this id in `workspace`, or in the default workspace."""

    def __init__(self, id: str, workspace: Workspace | None = None) -> None:
        self.id = id
        self.workspace = workspace or Workspace()
        self.ledger = Ledger(self.workspace)
        self.folder = self.workspace.home / "releases" / id
        self.candidate = Candidate(self.folder / "built")
        self.report = self.folder / "report.html"

    @property
    def record(self) -> Record:
        """Its entries, read afresh from the ledger."""
        return self.ledger.record(self.id)

    @property
    def state(self) -> State:
        """Where it stands now."""
        return self.record.state

    @cached_property
    def spec(self) -> Spec:
        """The spec as it was when the release was requested."""
        return read_spec(self.frozen("spec.json", self.record.request.spec))

    @cached_property
    def policy(self) -> Policy:
        """The policy as it was when the release was requested."""
        return read_policy(self.frozen("policy.json", self.record.request.policy))

    @cached_property
    def prior_releases(self) -> list[str]:
        """The ids of the releases that its recipient held, or could get, when it was requested."""
        return self.record.request.prior_releases

    def under(self, policy: Policy, prior_releases: list[str] | None = None) -> "Release":
        """The same release and bytes, to be judged under a later policy and beside later deliveries."""
        later = Release(self.id, self.workspace)
        later.policy = policy
        spec = self.spec.model_copy(update={"requester": self.record.request.requester})
        names = (name for name, recipient in policy.recipients.items() if spec.recipient in recipient.formerly)
        later.spec = spec.model_copy(update={"recipient": next(names, spec.recipient)})
        later.prior_releases = self.prior_releases if prior_releases is None else prior_releases
        return later

    def keep_policy(self, policy: Policy) -> str:
        """Freeze a later policy beside the release, and return the hash by which `later_policy` reads it."""
        content = freeze(policy)
        sha256 = hashlib.sha256(content.encode()).hexdigest()
        write_text(self.folder / "policies" / f"{sha256}.json", content)
        return sha256

    def later_policy(self, sha256: str) -> Policy:
        """The policy that was in force at a recheck or a vote, by the hash that the ledger has of it."""
        return read_policy(self.frozen(f"policies/{sha256}.json", sha256))

    def origin_now(self, policy: Policy) -> RequestOrigin:
        """Where `policy`, which is the one in force, lies now. The spec is frozen, so its part is as it was."""
        now = origin_of(self.spec, policy, self.folder, self.workspace)
        then = self.record.request.origin or now
        return now.model_copy(update={"spec_folder": then.spec_folder, "spec_files": then.spec_files})

    def relocation(self, policy: Policy) -> Relocation:
        """How the project has moved between the request and `policy`, which is the one in force."""
        return Relocation(self.record.request.origin, self.origin_now(policy))

    @property
    def gate_names(self) -> tuple[str, ...]:
        """The gates that it must pass, as they were listed when it was requested."""
        return tuple(self.record.request.gates)

    @property
    def disclosure(self) -> Disclosure | None:
        """What its candidate discloses; None until that is built."""
        record = self.record
        return self.disclosure_in(record) if record.has(Built) else None

    def disclosure_in(self, record: Record) -> Disclosure:
        """The same, from its `record`, which is then not read again. It must have been built."""
        built = record.require(Built)
        if built.disclosure:
            return built.disclosure
        unrecorded = registry.kind(record.request.kind).unrecorded_disclosure
        if unrecorded is None:
            raise Refused(f"The ledger does not say what {self.id} discloses.")
        return registry.resolve(unrecorded)(self.spec.release)

    @property
    def built_disclosure(self) -> Disclosure:
        """The same, for a release that must have been built."""
        disclosure = self.disclosure
        if disclosure is None:
            raise Refused(f"Release {self.id} has not been built.")
        return disclosure

    def result(self, gate: str) -> GateResult | None:
        """What a gate found, if it has run and had something to judge."""
        checked = self.record.gates.get(gate)
        sha256 = checked.result if checked else None
        return GateResult.model_validate_json(self.frozen(f"gates/{gate}.json", sha256)) if sha256 else None

    @property
    def results(self) -> list[GateResult]:
        """What each gate found, in the order of the gates."""
        return [result for gate in self.gate_names if (result := self.result(gate))]

    def read_report(self) -> str | None:
        """The report, if there is one and it is the one that the ledger knows."""
        record = self.record
        submitted = record.last(Submitted)
        hashes = submitted.binding if submitted else record.last(Blocked)
        sha256 = hashes.report if hashes else None
        return self.frozen(self.report.name, sha256).decode() if sha256 else None

    def context(self) -> "ReleaseContext":
        """What its build and its gates work from. It is refused until the exports are ingested."""
        from campusgate.gates.context import ReleaseContext
        from campusgate.warehouse.snapshot import Snapshot

        record = self.record
        if not record.has(Ingested):
            raise Refused(f"Release {self.id} has no snapshot yet. Run its ingest stage first.")
        agreement = self.policy.agreement_named(self.spec.release.agreement_name)
        return ReleaseContext(
            id=self.id,
            spec=self.spec,
            policy=self.policy,
            snapshot=Snapshot(self.workspace, record.require(Ingested).snapshot),
            opt_outs=[] if agreement and agreement.overrides_opt_outs else self._frozen_opt_outs(record),
            prior_releases=self._held,
            stated=self.disclosure,
            candidate=self.candidate,
        )

    def record_event(self, event: Event, actor: str = SYSTEM) -> None:
        """Add `event` to the ledger as the act of `actor`. It is refused unless the release's state allows it."""
        self.ledger.append(self.id, event, actor=actor)

    @contextmanager
    def deciding(self, act: str, actor: str = SYSTEM) -> Iterator[Record]:
        """Hold off every other vote and delivery, verify the ledger, and record a refusal of `act`."""
        with self.workspace.lock("decisions"):
            self.ledger.verify()
            self.record_expiry()
            try:
                yield self.record
            except (Tampered, OutOfDate):  # Nothing may be added to the one, and the other is on record already.
                raise
            except Refused as refusal:
                self.record_event(Refusal(act=act, why=str(refusal)), actor)
                raise

    def record_expiry(self) -> None:
        """Record that it has expired, if its time is up and the ledger does not say so yet."""
        with self.workspace.lock("decisions"):
            record = self.record
            if record.state != record.recorded_state:
                self.record_event(Expired())

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        from campusgate.releases.status import standing_of, status_of

        record = self.record
        judged = [record.gates[name] for name in record.request.gates if name in record.verdicts]
        return {
            "release": self.id,
            "state": record.state,
            **status_of(self).as_json(),
            **record.request.model_dump(include={"name", "kind", "purpose", "recipient", "requester"}),
            "requested": record.entries[0].at,
            "candidate": _if_present(self.candidate.outgoing),
            "crosswalk": _if_present(self.candidate.crosswalk),
            "report": _if_present(self.report),
            "gates": [gate.model_dump(exclude={"result"}) for gate in judged],
            "stopped": record.error,
            "approvals_needed": record.request.approvals,
            "votes": [
                entry.details.vote.model_dump(include={"reviewer", "decision", "reason", "via", "until"})
                | {"at": entry.at}
                for entry in record.all(Ballot)
            ],
            "standing_approval": standing_of(self),
            "delivered_to": record.delivered_to,
            "delivery_in_doubt": record.may_have_left and not record.delivered_to,
            "destroy_by": record.destroy_by.isoformat() if record.destroy_by else None,
        }

    def frozen(self, name: str, sha256: str) -> bytes:
        """The bytes of a file in its folder. They are refused unless they have this hash."""
        path = self.folder / name
        content = path.read_bytes() if path.exists() else None
        if content is None or hashlib.sha256(content).hexdigest() != sha256:
            raise Refused(f"{path} is missing or was changed after it was recorded. Run the spec again.")
        return content

    @cached_property
    def _held(self) -> list["PriorRelease"]:
        """They never change, so the build and the gates share them, and whatever has been read from them."""
        from campusgate.gates.context import PriorRelease

        records = self.ledger.records().by_id if self.prior_releases else {}
        held = []
        for id in self.prior_releases:
            prior = Release(id, self.workspace)
            spec = read_spec(prior.frozen("spec.json", records[id].request.spec))
            snapshot = records[id].require(Ingested).snapshot
            held.append(PriorRelease(id, spec, prior.candidate, prior.disclosure_in(records[id]), snapshot))
        return held

    def _frozen_opt_outs(self, record: Record) -> list[str]:
        path = self.folder / "opt_outs.json"
        with suppress(FileNotFoundError, ValueError, TypeError):
            opt_outs: list[str] = json.loads(path.read_bytes())
            if opt_outs_fingerprint(opt_outs, self.workspace) == record.request.opt_outs:
                return opt_outs
        raise Refused(f"{path} is missing or was changed after it was recorded. Run the spec again.")


def opt_outs_fingerprint(opt_outs: list[str], workspace: Workspace) -> str:
    """For the ledger. It is keyed, since a plain hash of a few ids is easily reversed."""
    return workspace.derive("opt-outs", *opt_outs).hex()


def _if_present(path: Path) -> str | None:
    return str(path) if path.exists() else None

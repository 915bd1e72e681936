"""The data sheet needs the comparisons before the gate runs, so the build leaves the gate their verdict.

They were made on the outgoing files as read back. The gate takes the verdict only for the same bytes, spec and policy.
"""

from dataclasses import dataclass

from pydantic import BaseModel

from campusgate.gates.candidate import DATASHEET
from campusgate.gates.context import ReleaseContext
from campusgate.gates.evidence import Evidence
from campusgate.gates.result import GateResult
from campusgate.storage import digest, folder_digests


class StoredVerdict(BaseModel):
    """What the gate would say of the files, spec and policy whose hash is `basis`."""

    format: int = 1
    basis: str
    result: GateResult | None


@dataclass(kw_only=True)
class _FindingsEvidence(Evidence):
    findings: StoredVerdict | None


def store_verdict(context: ReleaseContext, result: GateResult | None) -> None:
    """Leave `result` among the candidate's evidence."""
    _FindingsEvidence(findings=StoredVerdict(basis=_basis(context), result=result)).write(context.candidate)


def stored_verdict(context: ReleaseContext) -> StoredVerdict | None:
    """What the build left, unless anything that it rests on has changed."""
    stored = _FindingsEvidence.of(context.candidate).findings
    return stored if stored and stored.basis == _basis(context) else None


def _basis(context: ReleaseContext) -> str:
    tables = {name: sha256 for name, sha256 in folder_digests(context.candidate.outgoing).items() if name != DATASHEET}
    return digest([tables, context.spec.model_dump_json(), context.policy.model_dump_json()])

"""What has been lost of the history that a release must be coded from and judged against."""

from campusgate.gates.result import GateResult
from campusgate.ledger.events import Built
from campusgate.releases.history import code_stores
from campusgate.releases.history.kept_files import damaged_files, has_digest
from campusgate.releases.release import Release

# The gates that compare a release with those that its recipient holds.
COMPARING_GATES = {"anonymity", "inference"}


def lost_codes(release: Release) -> str:
    """Why a linkable recipient could not be given its codes again; empty if it can."""
    if not code_stores.has_lasting_codes(release, release.record):
        return ""
    for earlier, record in code_stores.coded_before(release):
        if code_stores.has_lost_codes(earlier, record):
            path = code_stores.store_of(earlier, record).path
        elif not has_digest(earlier.candidate.crosswalk, record.require(Built).crosswalk):
            path = earlier.candidate.crosswalk
        else:
            continue
        place = path.relative_to(release.workspace.home).as_posix()
        return (
            f"The codes that the recipient was sent in {earlier.id} cannot be given again, because `{place}` in the "
            "workspace is missing or changed."
        )
    return ""


def damaged_prior_releases(release: Release) -> dict[str, list[str]]:
    """By the id of each release that the recipient holds, its files that are missing or changed, if any are."""
    held = {id: Release(id, release.workspace) for id in release.prior_releases}
    damaged = {
        record.id: damaged_files(held[record.id], record)
        for record in release.ledger.records()
        if record.id in held and held[record.id].disclosure_in(record).adds_up
    }
    return {id: paths for id, paths in damaged.items() if paths}


def verdict_without_history(release: Release, gate: str) -> GateResult | None:
    """An inconclusive result if `gate` needs history that has been lost, and else None.

    Codes are asked for by the quality gate, since it is the only one that runs before they are handed out.
    """
    if gate == "quality" and (summary := lost_codes(release)):
        remedy = "Restore that file from a backup, and run the spec again."
        return GateResult(name=gate, verdict="inconclusive", summary=summary, remedy=remedy)
    if gate in COMPARING_GATES and (damaged := damaged_prior_releases(release)):
        listed = ", ".join(f"`releases/{id}/{path}`" for id, paths in damaged.items() for path in paths)
        summary = (
            "This release cannot be compared with those that the recipient holds, because these files in the "
            f"workspace are missing or changed: {listed}."
        )
        remedy = "Restore them from a backup, and run the spec again. Until then, only synthetic rows can be sent."
        return GateResult(name=gate, verdict="inconclusive", summary=summary, remedy=remedy)
    return None

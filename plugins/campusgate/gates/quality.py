"""Are the exports whole, consistent and current enough for the other gates' answers to mean anything?"""

from collections.abc import Iterator
from datetime import UTC, datetime

from campusgate.disclosure import Form
from campusgate.gates.context import ReleaseContext
from campusgate.gates.gate import gate
from campusgate.gates.result import SEVERITY, GateResult, Judgement
from campusgate.gates.shared import counting, redefinitions
from campusgate.gates.shared import quality_details as details
from campusgate.ledger import Ledger
from campusgate.ledger.events import Approved, Built, Ingested, Rejected
from campusgate.quality import drift
from campusgate.quality.own_suites import suite_files
from campusgate.quality.result import ExpectationResult
from campusgate.quality.validation import findings_for
from campusgate.reports.blocks import Note, students
from campusgate.sources.formats import accumulates
from campusgate.sources.joining.identities import label
from campusgate.sources.opt_outs import count_unmatched
from campusgate.warehouse.row_status import RowStatus
from campusgate.warehouse.snapshot import QUARANTINE, Manifest

HOPELESS_MATCH = 0.5
UNMATCHED_OPT_OUTS = "Entries on the list of opt-outs that matched nobody in these exports"


@gate(*Form)
def check(context: ReleaseContext) -> GateResult:
    """Judge the release's snapshot, before anything is built from it. The worst problem gives the verdict."""
    manifest, workspace = context.snapshot.manifest, context.snapshot.workspace
    findings = findings_for(context.snapshot, suite_files(context.policy.sources.expectations, workspace.policy_path))
    ledger = Ledger(workspace)
    exported = ledger.record(context.id).require(Ingested).exported
    earlier, changes, lost_profile = _drift(context, ledger)
    matched = _matched_opt_outs(context)
    unmatched = count_unmatched(context.opt_outs, matched)
    problems = [
        *(Judgement("flag", sentence, redefinitions.REMEDY) for sentence in redefinitions.redefinitions(context)),
        *_quarantine(context),
        *_absence(manifest),
        *_mostly_skipped(manifest),
        *(Judgement(*doubt) for doubt in counting.doubts(context)),
        *_unmatched(context),
        *map(_unmet, (finding for finding in findings if not finding.met)),
        *_staleness(context, exported),
        *lost_profile,
        *_renaming(context, ledger),
        *_opt_outs(context, matched, unmatched),
        *(Judgement("flag", doubt, "") for doubt in manifest.doubts),
    ]
    # A requester reads the summary of a block, and drift gives groups' shares. The report's table always has them.
    if all(problem.verdict == "flag" for problem in problems):
        problems += _drifted(earlier, changes)
    verdict = max((problem.verdict for problem in problems), key=SEVERITY.index, default="pass")
    problems.sort(key=lambda problem: -SEVERITY.index(problem.verdict))
    quarantined = sum(sum(load.quarantined.values()) for load in manifest.loads)
    loaded = sum(manifest.rows.values())
    fine = f"The exports are consistent: {loaded:,} rows loaded, {quarantined:,} set aside as unreadable."
    share = max((load.quarantined_share for load in manifest.loads), default=0.0)
    return GateResult(
        name="quality",
        verdict=verdict,
        summary=" ".join(problem.summary for problem in problems) or fine,
        remedy=" ".join(dict.fromkeys(problem.remedy for problem in problems if problem.remedy)),
        measure="Largest share of a file's rows that was quarantined",
        value=share,
        low=share,
        high=share,
        limit=context.limits.quarantined,
        details=[
            details.accounts(manifest.loads),
            *_opted_out_note(context),
            *([Note(text=f"These files were not read: {', '.join(manifest.unread)}.")] if manifest.unread else []),
            details.freshness(context.spec.sources, exported, manifest),
            *([details.matches(manifest.matches)] if manifest.matches else []),
            *([Note(text=f"{UNMATCHED_OPT_OUTS}: {unmatched:,}.")] if context.opt_outs else []),
            details.expectations(findings),
            details.drift(earlier, changes),
        ],
    )


def _quarantine(context: ReleaseContext) -> Iterator[Judgement]:
    limit = context.limits.quarantined
    over = [load for load in context.snapshot.manifest.loads if load.quarantined_share > limit]
    for worst in sorted(over, key=lambda load: -load.quarantined_share)[:3]:
        reason = max(worst.quarantined, key=worst.quarantined.__getitem__)
        yield Judgement(
            "fail",
            f"{worst.quarantined_share:.1%} of the rows of {worst.file} could not be loaded, mostly because {reason}.",
            f"Mend the export until at most {limit:.1%} of its rows are bad. They are listed in the workspace, in "
            f"`snapshots/{context.snapshot.id}/{QUARANTINE}`.",
        )


def _absence(manifest: Manifest) -> Iterator[Judgement]:
    empty = [table for table in manifest.expected or ["students"] if not manifest.rows[table]]
    for table in empty:
        skipped = [
            (rows, rule) for load in manifest.loads if load.table == table for rule, rows in load.skipped.items()
        ]
        why = f" Most were skipped: {max(skipped)[1]}." if skipped else ""
        remedy = "Export the data again, and check the source's `path` and `format`."
        yield Judgement("inconclusive", f"The exports hold no rows for {table}.{why}", remedy)


def _mostly_skipped(manifest: Manifest) -> Iterator[Judgement]:
    for status in RowStatus:
        rows = sum(load.rows_with(status) for load in manifest.loads)
        if status.may_take_wanted_rows and rows > manifest.rows["activity"]:
            yield Judgement(
                "flag", f"More activity was skipped than loaded ({rows:,} rows): {status}.", "Check the source."
            )


def _unmatched(context: ReleaseContext) -> Iterator[Judgement]:
    wanted = context.policy.sources.matched
    for match in context.snapshot.manifest.matches:
        if match.matched < wanted * match.people:
            rate = match.matched / match.people
            yield Judgement(
                "fail" if rate < min(wanted, HOPELESS_MATCH) else "flag",
                f"Only {rate:.0%} of the people in {match.source} were found in {match.against}.",
                "Check that the sources use the same ids, join them under `ids`, or list a source's `staff`.",
            )


def _unmet(finding: ExpectationResult) -> Judgement:
    if not finding.ran:
        summary = f"In {finding.table}, it could not be checked whether rows {finding.description}."
        return Judgement("inconclusive", summary, "Check the expectation's columns, or write it as a query.")
    rows = "the" if finding.unexpected is None else f"{finding.unexpected:,}"
    return Judgement(
        "fail" if finding.blocks else "flag",
        f"In {finding.table}, {rows} rows {finding.description}.",
        "Mend those rows in the exports, or the spec's `columns` if they map the wrong headers.",
    )


def _staleness(context: ReleaseContext, exported: list[datetime]) -> Iterator[Judgement]:
    """A stalled feed may still write files, so activity is also judged by its last event."""
    now, manifest = datetime.now(UTC), context.snapshot.manifest
    latest = {activity.source: activity.last for activity in manifest.activity}
    for number, (source, written) in enumerate(zip(context.spec.sources, exported, strict=True)):
        allowed = min(filter(None, [source.max_age_days, context.policy.sources.max_age_days]), default=None)
        last = latest.get(number)
        age = (now - min(written, last.replace(tzinfo=UTC) if last else now)).days
        if allowed and age > allowed:
            summary = f"The newest data in {label(source)} is {age:,} days old, and `max_age_days` is {allowed}."
            yield Judgement("fail", summary, "Export the data again.")


def _drift(context: ReleaseContext, ledger: Ledger) -> tuple[str | None, list[drift.DriftMeasure], list[Judgement]]:
    """The last approved release of this name, how the exports have changed since, and what hindered comparing them."""
    attributes = [*context.spec.protected_under(context.policy), *context.policy.equity]
    histories = [number for number, source in enumerate(context.spec.sources) if accumulates(source)]
    now = drift.profile_of(context.snapshot, attributes, context.smallest_group, histories)
    # On a recheck, the profile must stay as it is, and later editions are no baseline.
    built = ledger.record(context.id).all(Built)
    if not built:
        drift.store_profile(context.snapshot.workspace, context.id, now)
    approved = [
        record
        for record in ledger.records()
        if record.request.name == context.spec.name
        and record.has(Approved)
        and not record.has(Rejected)
        and not (built and record.all(Approved)[0].seq > built[0].seq)
    ]
    if not approved:
        return None, [], []
    last = max(approved, key=lambda record: record.all(Approved)[-1].seq)
    before = drift.stored_profile(context.snapshot.workspace, last.id, last.require(Built).profile)
    if before is not None:
        rules = context.policy.sources
        return last.id, [*drift.changes(before, now, rules), *drift.repeated_rows(context.snapshot, before, rules)], []
    # The ledger's own account still serves for volume.
    before = drift.Profile(rows=last.require(Ingested).rows, groups={})
    summary = f"The counts that were kept of {last.id} are lost, so the shares of groups could not be compared with it."
    lost = Judgement("flag", summary, f"Restore `profiles/{last.id}.json` in the workspace from a backup.")
    return last.id, drift.changes(before, now, context.policy.sources), [lost]


def _drifted(earlier: str | None, changes: list[drift.DriftMeasure]) -> Iterator[Judgement]:
    if moved := [f"{change.what} from {change.before} to {change.now}" for change in changes if change.drifted]:
        summary = f"The exports have drifted since {earlier} was approved: {'; '.join(moved[:4])}."
        remedy = (
            "Export the data again if it is incomplete, or if its query has changed. If the change is real, reviewers "
            "can approve it, and later editions are then compared with this one."
        )
        yield Judgement("flag", summary, remedy)


def _renaming(context: ReleaseContext, ledger: Ledger) -> Iterator[Judgement]:
    if gone := ledger.record(context.id).request.possibly_formerly:
        recipient = context.spec.recipient
        yield Judgement(
            "flag",
            f"Earlier releases went to {' and '.join(gone)}, which the policy no longer lists. If {recipient} is the "
            "same recipient under a new name, this release may have been judged without what it already holds.",
            f"In the policy, list the old name under `recipients.{recipient}.formerly` if it is the same recipient, "
            "and under `retired_recipients` if it is not.",
        )


def _opted_out_note(context: ReleaseContext) -> list[Note]:
    """Accounts for the students who are among the loaded rows and in no later count."""
    if not context.opt_outs:
        return []
    with context.connect() as connection:
        (count,) = connection.execute("SELECT count(*) FROM left_out").fetchall()[0]
    text = (
        f"Students in these exports who opted out: {students(count, context.limits.k)}. Their rows count as loaded "
        "above, and were removed before anything was built."
    )
    return [Note(text=text)]


def _matched_opt_outs(context: ReleaseContext) -> set[str]:
    if not context.opt_outs:
        return set()
    with context.connect() as connection:
        return {listed for (listed,) in connection.execute("SELECT listed FROM opt_outs_found").fetchall()}


def _opt_outs(context: ReleaseContext, matched: set[str], unmatched: int) -> Iterator[Judgement]:
    if context.opt_outs and context.snapshot.manifest.numbered:
        summary = "The students have no ids, so those who opted out cannot be found."
        yield Judgement("inconclusive", summary, "Name their ids' header: `columns: {student_id: HEADER}`.")
    elif unmatched and context.snapshot.manifest.partly_known:
        yield Judgement(
            "flag",
            f"Entries on the list of opt-outs that matched nobody: {unmatched:,}. They may be the logins of people "
            "who appear only in activity that an earlier version kept without logins, from files that have since gone.",
            "Put those files back for one run, or list those opt-outs by their SIS ids.",
        )
    elif context.opt_outs and not matched:
        yield Judgement(
            "flag",
            "Nobody on the list of opt-outs is in these exports. That is also how it looks when the list has "
            "another kind of id.",
            "If the ids differ, map the source's to the list's under `ids`.",
        )

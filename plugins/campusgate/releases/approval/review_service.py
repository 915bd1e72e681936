"""What one logged-in user may see and do. Reviewers and auditors see every release, and a requester their own."""

import math
import re
from dataclasses import dataclass
from datetime import date
from typing import Any

from campusgate.config import load_policy
from campusgate.errors import BadInput, Refused
from campusgate.ledger import Ledger, Record
from campusgate.ledger.events import Decision
from campusgate.releases.approval.editions import EditionChange, changes, last_edition
from campusgate.releases.approval.ending import revoke, withdraw
from campusgate.releases.approval.signatures import Login, is_requester
from campusgate.releases.approval.standing import latest_day
from campusgate.releases.approval.voting import check_vote, vote
from campusgate.releases.release import Release
from campusgate.releases.status import Status, status_of, statuses_of
from campusgate.releases.upkeep.auditing import AuditReport, audit
from campusgate.workspace import Workspace

ENDED_ON_A_PAGE = 100


class NotForYou(Refused):
    """The user may not see this, or it does not exist. The answer does not say which."""

    def __init__(self, user: str) -> None:
        super().__init__(f"There is nothing here for {user}. The policy lists the reviewers and auditors.")


@dataclass(frozen=True)
class Row:
    """A release in the queue, and whether it awaits this user's vote."""

    record: Record
    needs_me: bool
    status: Status


@dataclass(frozen=True)
class Queue:
    """One page of the releases that a user may see, newest first."""

    rows: list[Row]
    page: int  # from 1
    pages: int


@dataclass(frozen=True)
class Review:
    """Everything that a release's page shows to one user."""

    record: Record
    summary: dict[str, Any]
    report: str | None  # the content of the very report that votes bind to
    report_problem: str
    sees_all: bool  # else the user is a requester, who gets the verdicts and no figures
    edition: Record | None
    changes: list[EditionChange]
    obstacles: dict[str, str]  # by decision: why this user cannot make it now, or nothing
    status: Status
    latest_standing_day: date | None  # None where the policy allows no standing approval
    may_revoke: bool
    may_copy: bool
    may_withdraw: bool


class ReviewService:
    """The review pages' view of a workspace, for the Airflow login `user`."""

    def __init__(self, workspace: Workspace, user: str) -> None:
        self.workspace = workspace
        self.user = user
        self._policy = load_policy(workspace)
        self._reviewer = self._policy.reviewer_logged_in_as(user)
        self.sees_all = self._reviewer is not None or user in self._policy.auditors
        self.may_ask = any(self._policy.offers_on_page(user, dataset) for dataset in self._policy.datasets.values())

    def queue(self, page: int = 1) -> Queue:
        """The first page has every pending release, and each page has its share of those that have ended."""
        Ledger(self.workspace).verify()
        records = self._records()
        if not (records or self.sees_all or self.may_ask):
            raise NotForYou(self.user)
        newest_first = records[::-1]
        ended = [record.id for record in newest_first if not record.is_pending]
        pages = max(1, math.ceil(len(ended) / ENDED_ON_A_PAGE))
        page = min(max(page, 1), pages)
        on_page = set(ended[(page - 1) * ENDED_ON_A_PAGE : page * ENDED_ON_A_PAGE])
        shown = [record for record in newest_first if record.id in on_page or (page == 1 and record.is_pending)]
        statuses = statuses_of(shown, self.workspace).values()
        rows = [
            Row(record, self._needs_me(record) and status.name != "cannot_leave", status)
            for record, status in zip(shown, statuses, strict=True)
        ]
        return Queue(rows, page, pages)

    def review(self, id: str) -> Review:
        """The page's content for the release with this id, if the user may see it."""
        records = self._records()
        record = self._find(id, records)
        release = Release(id, self.workspace)
        edition = last_edition(record, records)
        report = None
        problem = ""
        changed = []
        try:
            # A report shows the tables that would leave, and real figures beside them. They are not yet approved.
            report = _content_of(release.read_report()) if self.sees_all else None
            changed = changes(Release(edition.id, self.workspace), release) if edition and self.sees_all else []
        except Refused as refusal:
            problem = str(refusal)
            edition = None
        decisions: tuple[Decision, ...] = ("approve", "reject")
        obstacles: dict[str, str] = {decision: self._obstacle(release, record, decision) for decision in decisions}
        status = status_of(release)
        if status.name == "cannot_leave":
            obstacles["approve"] = status.why
        summary = release.summary()
        return Review(
            record=record,
            summary=summary,
            report=report,
            report_problem=problem,
            edition=edition,
            sees_all=self.sees_all,
            changes=changed,
            obstacles=obstacles,
            status=status,
            latest_standing_day=latest_day(record, self._policy),
            may_revoke=bool(self._reviewer and summary["standing_approval"]),
            may_copy=self.may_ask,
            may_withdraw=record.is_pending and self._asked_for(record),
        )

    def release(self, id: str) -> Release:
        """The release with this id, if the user may see it."""
        return Release(self._find(id, self._records()).id, self.workspace)

    def vote(self, id: str, decision: Decision, reason: str, until: date | None = None) -> None:
        """Cast the user's vote on the release with this id. The server signs it."""
        self._find(id, self._records())
        vote(Release(id, self.workspace), Login(self.user), decision, reason, until)

    def revoke(self, id: str, reason: str) -> None:
        """End the standing approvals under the name of the release with this id, if the user is a reviewer."""
        self._find(id, self._records())
        revoke(Release(id, self.workspace), Login(self.user), reason)

    def withdraw(self, id: str, reason: str = "") -> None:
        """Take back the release with this id, if the user asked for it."""
        self._find(id, self._records())
        withdraw(Release(id, self.workspace), reason, by=Login(self.user))

    def audit(
        self, since: date | None, until: date | None, student: str | None = None, recipient: str | None = None
    ) -> AuditReport:
        """The audit of a period, for a reviewer or an auditor."""
        if not self.sees_all:
            raise NotForYou(self.user)
        return audit(self.workspace, since, until, student, recipient)

    def recipients(self) -> list[str]:
        """The recipients of the releases that the user may see."""
        return sorted({record.request.recipient for record in self._records()})

    def _records(self) -> list[Record]:
        records = Ledger(self.workspace).records()
        return [record for record in records if self.sees_all or self._asked_for(record)]

    def _asked_for(self, record: Record) -> bool:
        if self._reviewer:
            return is_requester(self._reviewer, record, self._policy)
        return self.user in [record.request.requester, *record.triggered_by]

    def _find(self, id: str, records: list[Record]) -> Record:
        for record in records:
            if record.id == id:
                return record
        raise NotForYou(self.user)

    def _needs_me(self, record: Record) -> bool:
        return (
            self._reviewer is not None
            and record.state == "awaiting_approval"
            and not is_requester(self._reviewer, record, self._policy)
            and self._reviewer not in record.voters
        )

    def _obstacle(self, release: Release, record: Record, decision: Decision) -> str:
        try:
            check_vote(release, record, Login(self.user), decision)
        except (Refused, BadInput) as refusal:
            return str(refusal)
        return ""


def _content_of(page: str | None) -> str | None:
    found = re.search(r"<main[^>]*>(.*)</main>", page or "", re.DOTALL)
    return found[1] if found else None

"""How a snapshot differs, in volume and in the shares of groups, from the last one approved for the same spec."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from pydantic import BaseModel, Field

from campusgate.config.model import fold
from campusgate.config.source import SourceRules
from campusgate.quality.growth import copies_of_a_row, daily_rows, ordinary_growth
from campusgate.quality.profile_files import has_profile, profile_path
from campusgate.storage import read_stored, write_text
from campusgate.warehouse import selection
from campusgate.warehouse.snapshot import Snapshot
from campusgate.workspace import Workspace

PROFILE_FORMAT = 1
MISSING = "(missing)"
STANDARD_ERRORS = 3


class Profile(BaseModel):
    """Counts alone, of groups large enough to show, so that it may outlive its snapshot."""

    format: int = PROFILE_FORMAT
    rows: dict[str, int]
    daily: dict[str, dict[int, int]] = Field(default_factory=dict)  # rows of activity, as `daily_rows` counts them
    since: date | None = None  # the first day of accumulated activity
    groups: dict[str, dict[str, int]]  # students, by attribute and value


@dataclass(frozen=True)
class DriftMeasure:
    """One measure of the exports, then and now, and whether it moved by more than the policy allows."""

    what: str
    before: str
    now: str
    drifted: bool


def profile_of(snapshot: Snapshot, attributes: Sequence[str], k: int, histories: Sequence[int] = ()) -> Profile:
    """A snapshot's counts. `histories` are the places, in the spec, of the sources whose activity accumulates."""
    manifest = snapshot.manifest
    with snapshot.connect() as connection:
        values = selection.attributes(connection, list({fold(name): name for name in attributes}))
        daily = daily_rows(connection) if manifest.rows["activity"] else {}
    groups = {}
    for attribute, column in values.items():
        counts = {MISSING: manifest.rows["students"] - int(column.count()), **column.value_counts().to_dict()}
        shown = {value: count for value, count in counts.items() if count >= k}
        # A lone small group would follow from the total.
        if shown and 0 < manifest.rows["students"] - sum(shown.values()) < k:
            del shown[min(shown, key=shown.__getitem__)]
        groups[attribute] = shown
    starts = [each.first.date() for each in manifest.activity if each.first and each.source in histories]
    return Profile(rows=manifest.rows, daily=daily, since=min(starts, default=None), groups=groups)


def store_profile(workspace: Workspace, release: str, profile: Profile) -> None:
    """Keep a release's profile, for its later editions to be compared with."""
    write_text(profile_path(workspace, release), profile.model_dump_json())


def stored_profile(workspace: Workspace, release: str, sha256: str | None) -> Profile | None:
    """The profile that a release left, if it is as the ledger recorded it."""
    if not has_profile(workspace, release, sha256):
        return None
    return Profile.model_validate(read_stored(profile_path(workspace, release), PROFILE_FORMAT))


def changes(before: Profile, now: Profile, rules: SourceRules) -> list[DriftMeasure]:
    """Compare two profiles' first events, volumes and shares of groups, under the policy's limits."""
    return [*_start(before, now), *_volumes(before, now, rules.volume_drift), *_shares(before, now, rules.share_drift)]


def repeated_rows(snapshot: Snapshot, before: Profile, rules: SourceRules) -> list[DriftMeasure]:
    """Whether the activity since `before` repeats its rows more. A doubled week adds little to a long log's volume."""
    if not before.daily:
        return []
    with snapshot.connect() as connection:
        copies = copies_of_a_row(connection, before.daily)
    if copies is None:
        return []
    then, now = (f"{1 - 1 / each:.0%}" for each in copies)
    drifted = copies[1] > (1 + rules.volume_drift) * copies[0]
    return [DriftMeasure("share of the latest rows of activity that repeat another", then, now, drifted)]


def _start(before: Profile, now: Profile) -> Iterator[DriftMeasure]:
    """Accumulated activity that now begins later has lost its first days."""
    if before.since and now.since and now.since > before.since:
        yield DriftMeasure("first day of activity", str(before.since), str(now.since), True)


def _volumes(before: Profile, now: Profile, limit: float) -> Iterator[DriftMeasure]:
    for table, rows in now.rows.items():
        then = before.rows.get(table, 0)
        growth = ordinary_growth(before.daily, now.daily, limit) if table == "activity" else 0
        if rows or then:
            drifted = not then * (1 - limit) <= rows <= then * (1 + limit) + growth
            yield DriftMeasure(f"rows of {table}", f"{then:,}", f"{rows:,}", drifted)


def _shares(before: Profile, now: Profile, limit: float) -> Iterator[DriftMeasure]:
    totals = max(before.rows["students"], 1), max(now.rows["students"], 1)
    for attribute, then in before.groups.items():
        if attribute not in now.groups:
            yield DriftMeasure(attribute, "present", "absent", True)
            continue
        for value in sorted({*then, *now.groups[attribute]}):
            counts = then.get(value, 0), now.groups[attribute].get(value, 0)
            old, new = (count / total for count, total in zip(counts, totals, strict=True))
            pooled = sum(counts) / sum(totals)
            chance = STANDARD_ERRORS * math.sqrt(pooled * (1 - pooled) * sum(1 / total for total in totals))
            shown = [f"{share:.1%}" if share else "none or not shown" for share in (old, new)]
            yield DriftMeasure(f"share of {attribute} {value}", shown[0], shown[1], abs(new - old) > max(limit, chance))

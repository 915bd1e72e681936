"""Features of activity for a release's enrolments, kept beside their snapshot for later releases."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol

import numpy as np
import pandas as pd

from campusgate.features import engagement
from campusgate.storage import digest, new_file
from campusgate.warehouse import sql
from campusgate.warehouse.snapshot import Snapshot

log = logging.getLogger(__name__)


class ActivityOptions(Protocol):
    """The keys of a spec that choose features of activity."""

    @property
    def features(self) -> Sequence[str]: ...
    @property
    def weeks(self) -> int | None: ...
    @property
    def term_starts(self) -> Mapping[str, date]: ...


def _stored(
    snapshot: Snapshot, connection: sql.Connection, options: ActivityOptions, opt_outs: Sequence[str]
) -> pd.DataFrame:
    """What `activity_features` gives for this window, computed once."""
    weeks = options.weeks
    term_starts = options.term_starts
    window = {"weeks": weeks, "term_starts": {term: start.isoformat() for term, start in term_starts.items()}}
    path = snapshot.derived / f"engagement-{digest([engagement.VERSION, window, list(opt_outs)])[:16]}.parquet"
    if not path.exists():
        log.info("Computing features from %s rows of activity", f"{snapshot.manifest.rows['activity']:,}")
        with new_file(path) as scratch:
            engagement.activity_features(connection, weeks, term_starts).to_parquet(scratch)
    return pd.read_parquet(path)


@dataclass(frozen=True)
class EnrolmentActivity:
    """Features for a list of enrolments, and for each of them what the log shows."""

    features: pd.DataFrame  # 0 for an idle student, and empty where the log cannot tell
    idle: np.ndarray  # it has no activity
    logged: np.ndarray  # its class has a log that covers the window
    timed: np.ndarray  # that log has times of day
    notes: list[str]


def activity_of(
    keys: pd.DataFrame,
    snapshot: Snapshot,
    connection: sql.Connection,
    options: ActivityOptions,
    opt_outs: Sequence[str],
) -> EnrolmentActivity:
    """The features of the enrolments with these `keys`. `connection` must lack the students in `opt_outs`."""
    stored = _stored(snapshot, connection, options, opt_outs)
    wanted = pd.MultiIndex.from_frame(keys)
    classes = wanted.droplevel("student_id")
    logged, timed = (classes.isin(list(map(tuple, stored.attrs[name]))) for name in ("logged_classes", "timed_classes"))
    notes = list(stored.attrs["notes"])
    stored.attrs = {}  # pandas would copy them at every step
    features = engagement.chosen(stored, options.features).reindex(wanted, fill_value=0.0).reset_index(drop=True)
    features.loc[~logged] = np.nan
    features.loc[~timed, engagement.chosen(features, ["time"]).columns] = np.nan
    return EnrolmentActivity(features, ~wanted.isin(stored.index), logged, timed, notes)

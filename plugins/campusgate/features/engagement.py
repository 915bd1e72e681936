"""Features of online activity.

Hasan and Fritz's are three for each activity type and five of persistence, so 65 for OULAD's 20 types. Kung and Yu's
are clicks and time on task, in total and for each type.
"""

import re
from collections.abc import Collection, Mapping
from datetime import date

import numpy as np
import pandas as pd

from campusgate.features.usage import KEY, LONGEST_VISIT_SECONDS, Usage, measure_usage
from campusgate.features.window import define_events
from campusgate.warehouse import sql

VERSION = 3  # of the definitions; raise it when they change, so that stored features are computed again
ABRUPT_END = 10  # students active in the last week of a log, who would not all have stopped by chance
PERSISTENCE = {
    "blocks": "Runs of consecutive weeks with activity",
    "block_min": "Weeks in the shortest run",
    "block_max": "Weeks in the longest run",
    "block_mean": "Mean weeks in a run",
    "block_variance": "Variance of the weeks in a run",
}
BY_TYPE = {
    "clicks": "Clicks on {}",
    "sessions": "Sessions on {}",
    "coverage": "Percentage of the course's {} items that were opened",
    "minutes": "Minutes on {}",
}
TOTALS = {
    "total_clicks": "Clicks of every type",
    "total_minutes": f"Minutes from each event to the next, without pauses of over {LONGEST_VISIT_SECONDS // 60}",
    "active_weeks": "Weeks with any activity",
    "longest_run": "Weeks in the longest run of active weeks",
    "sessions": "Sessions of every type (the sum of the sessions features)",
}
# The columns of each value of a spec's `features`.
SETS = {
    "engagement": "block|clicks_|sessions_|coverage_",
    "clicks": "clicks_|total_clicks",
    "time": "minutes_|total_minutes",
}


def activity_features(
    connection: sql.Connection, weeks: int | None = None, starts: Mapping[str, date] | None = None
) -> pd.DataFrame:
    """Every feature that the source allows, for each enrolment with activity in the first `weeks`, indexed by KEY.

    Its `attrs` hold `notes` for the data sheet, the `logged_classes`, in which no activity really means none, and
    the `timed_classes`: the only ones whose minutes mean anything.
    """
    notes = define_events(connection, weeks, starts or {})
    usage = measure_usage(connection)
    measures = {
        "clicks": usage.clicks,
        "sessions": usage.sessions,
        "coverage": 100 * usage.opened / np.maximum(usage.offered, 1),
    }
    totals = {"total_clicks": usage.clicks.sum(axis=1)}
    if usage.timed_classes:
        measures["minutes"], totals["total_minutes"] = usage.seconds / 60, usage.seconds.sum(axis=1) / 60
    labels = _labels(usage.types).values()
    by_type = {f"{name}_{label}": table[:, at] for name, table in measures.items() for at, label in enumerate(labels)}
    features = pd.DataFrame(_persistence(usage) | by_type | totals, pd.MultiIndex.from_frame(usage.enrolments[KEY]))
    classes = set(usage.enrolments[["term", "course"]].drop_duplicates().itertuples(index=False, name=None))
    cut_short = _cut_short(usage, weeks) if weeks else set()
    if cut_short and cut_short == classes:
        notes.append(f"The activity ends before week {weeks}, so the features cover less than was asked for.")
        cut_short = set()
    features.attrs = {
        "notes": notes,
        "logged_classes": sorted(classes - cut_short),
        "timed_classes": usage.timed_classes,
    }
    return features


def engagement_features(connection: sql.Connection, weeks: int | None = None) -> pd.DataFrame:
    """Hasan and Fritz's features alone."""
    return chosen(activity_features(connection, weeks), ["engagement"])


def chosen(features: pd.DataFrame, sets: Collection[str]) -> pd.DataFrame:
    return features.filter(regex=f"^({'|'.join(SETS[name] for name in sets)})")


def summaries(features: pd.DataFrame) -> pd.DataFrame:
    """The few totals that say most about how a student took part. They need Hasan and Fritz's features."""
    if not set(PERSISTENCE) <= set(features):
        return features[[]]
    return pd.DataFrame(
        {
            "active_weeks": (features["blocks"] * features["block_mean"]).round(),
            "longest_run": features["block_max"],
            "sessions": features.filter(regex="^sessions_").sum(axis=1),
        }
    )


def is_feature_name(name: str) -> bool:
    return name in TOTALS or re.match("|".join(SETS.values()), name) is not None


def meaning(feature: str) -> str:
    measure, _, kind = feature.partition("_")
    return (PERSISTENCE | TOTALS).get(feature) or BY_TYPE[measure].format(kind)


def _cut_short(usage: Usage, weeks: int) -> set[tuple[str, str]]:
    """The classes whose logs stop abruptly before the last of the `weeks`."""
    who, week = usage.active_weeks
    active = usage.enrolments.iloc[who].assign(week=week).groupby(["term", "course", "week"]).size()
    last = active.groupby(["term", "course"]).tail(1)
    return {(term, course) for (term, course, week), count in last.items() if week < weeks - 1 and count >= ABRUPT_END}


def _persistence(usage: Usage) -> dict[str, np.ndarray]:
    who, week = usage.active_weeks
    begins = np.flatnonzero((np.diff(who, prepend=-1) != 0) | (np.diff(week, prepend=0) != 1))
    runs = pd.Series(np.diff(begins, append=len(who)), dtype=float).groupby(who[begins])
    found = [runs.size(), runs.min(), runs.max(), runs.mean(), runs.var(ddof=0).round(9)]
    return {
        name: column.reindex(usage.enrolments.index, fill_value=0).to_numpy(float)
        for name, column in zip(PERSISTENCE, found, strict=True)
    }


def _labels(kinds: list[str]) -> dict[str, str]:
    """Activity types as parts of column names, all different."""
    labels: dict[str, str] = {}
    for kind in kinds:
        label = re.sub(r"\W+", "_", kind.casefold()).strip("_")
        while label in labels.values():
            label += "_"
        labels[kind] = label
    return labels

"""For each remedy, a request that gets it, and the same request changed as the remedy says, which gets through."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest

RECORDS = {"kind": "records", "quasi_identifiers": ["effort"], "sensitive": ["passed"]}
FEATURES = {"kind": "features", "table": "students", "columns": ["effort"], "target": "passed"}
SYNTHETIC = {"kind": "synthetic", "columns": ["effort", "town", "passed"]}
BY_TOWN = [{"name": "by_town", "by": ["town"], "rate": ["passed"]}]
UNPROTECTED = {"protect": []}
EXACT_ROWS = {"students": ["passed"]}
AGREEMENT = {"recipient": "lab", "basis": "study", "reference": "1", "purpose": "A study", "tables": EXACT_ROWS}


def unchanged(students):
    return students


@dataclass(frozen=True)
class Request:
    release: dict
    export: Callable = unchanged
    policy: dict = field(default_factory=dict)
    recipient: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    gate: str
    remedy: str  # some of its words
    request: Request
    change: dict  # of the request
    earlier: Request | None = None


def without_gender(students):
    return students.drop(columns="gender")


def with_ages(students):
    return students.assign(age=18 + students.index // 2 % 60)


def with_dates(students):
    return students.assign(joined=pd.Timestamp("2024-09-01") + pd.to_timedelta(students.index // 2 % 400, "D"))


def nobody_passes_in_town_a(students):
    return students.assign(passed=students["passed"].mask(students["town"] == "A", 0), effort=students["effort"] // 2)


CASES = {
    "no rows": Case(
        "quality", "Export the data again", Request(RECORDS, lambda students: students.head(0)), {"export": unchanged}
    ),
    "nobody chosen": Case(
        "anonymity", "Widen the cohort", Request(RECORDS | {"where": {"town": "Z"}}), {"release": RECORDS}
    ),
    "an address": Case(
        "identifiers",
        "Leave out `contact`",
        Request(
            RECORDS | {"quasi_identifiers": ["effort", "contact"]},
            lambda students: students.assign(contact=students["student_id"] + "@example.edu"),
        ),
        {"release": RECORDS},
    ),
    "a date": Case(
        "identifiers",
        "unless `exact` lists it",
        Request({"kind": "records", "quasi_identifiers": ["joined"], "exact": ["joined"]}, with_dates, UNPROTECTED),
        {"release": {"kind": "records", "quasi_identifiers": ["joined"]}},
    ),
    "a protected column": Case(
        "inference",
        "`disclose: [gender]`",
        Request(RECORDS | {"quasi_identifiers": ["gender"]}),
        {"recipient": {"disclose": ["gender"]}},
    ),
    "no protected attribute": Case(
        "inference", "Add gender to the export", Request(RECORDS, without_gender), {"export": unchanged}
    ),
    "too many groups": Case(
        "inference",
        "Band tutor in the export",
        Request(RECORDS, lambda rows: rows.assign(tutor=[f"T{n % 60}" for n in rows.index]), {"protect": ["tutor"]}),
        {"export": lambda rows: rows.assign(tutor=[f"T{n % 2}" for n in rows.index])},
    ),
    "features that leak": Case(
        "inference",
        "Set `method: certified`",
        Request(
            FEATURES | {"columns": ["effort", "sport"], "method": "none"},
            lambda students: students.assign(sport=(students["gender"] == "F") ^ (students.index % 7 == 0)),
        ),
        {"release": FEATURES | {"columns": ["effort", "sport"]}},
    ),
    "fewer than k": Case(
        "anonymity",
        "Widen the cohort",
        Request(RECORDS, lambda students: students.head(8), UNPROTECTED),
        {"export": lambda students: students.head(80)},
    ),
    "l": Case(
        "anonymity", "Lower `l` to 2", Request(RECORDS | {"l": 3}, policy=UNPROTECTED), {"release": RECORDS | {"l": 2}}
    ),
    "t": Case(
        "anonymity",
        "Raise or remove `t`",
        Request(RECORDS | {"t": 0.01, "exact": "effort"}, policy=UNPROTECTED),
        {"release": RECORDS | {"exact": "effort"}},
    ),
    "nobody passed": Case(
        "anonymity",
        "Leave out `passed`",
        Request(RECORDS | {"where": {"town": "A"}}, nobody_passes_in_town_a, UNPROTECTED),
        {"release": {"kind": "records", "quasi_identifiers": ["effort"], "where": {"town": "A"}}},
    ),
    "nobody passed in one group": Case(
        "anonymity",
        "`town`, or widen",
        Request(FEATURES | {"columns": ["effort", "town"], "method": "none"}, nobody_passes_in_town_a, UNPROTECTED),
        {"release": FEATURES | {"method": "none"}},
    ),
    "a subtraction": Case(
        "anonymity",
        "Choose the same students as before",
        Request(FEATURES | {"method": "none"}, lambda students: students.iloc[1:], UNPROTECTED),
        {"export": unchanged},
        earlier=Request(RECORDS, policy=UNPROTECTED),
    ),
    "lasting codes": Case(
        "anonymity",
        "drop this recipient's `linkable`",
        Request(FEATURES, policy=UNPROTECTED, recipient={"linkable": True}),
        {"recipient": {}},
        earlier=Request({"kind": "records", "quasi_identifiers": ["age"]}, with_ages, UNPROTECTED, {"linkable": True}),
    ),
    "exact rows in hand": Case(
        "anonymity",
        "Leave out `passed`",
        Request(RECORDS, policy=UNPROTECTED),
        {"release": {"kind": "records", "quasi_identifiers": ["effort"]}},
        earlier=Request(
            {"kind": "extract", "agreement": "study", "tables": EXACT_ROWS},
            lambda students: students.iloc[3:],
            UNPROTECTED | {"agreements": {"study": AGREEMENT | {"ends": "2099-01-01", "destroy_after_days": 30}}},
        ),
    ),
    "one value of the target": Case(
        "utility",
        "Check the target's `positive` values",
        Request(FEATURES | {"target": {"column": "passed", "positive": ["0", "1"]}}),
        {"release": FEATURES | {"target": {"column": "passed", "positive": ["1"]}}},
    ),
    "no equity attribute": Case(
        "fairness",
        "name another under `fairness",
        Request(FEATURES, without_gender, UNPROTECTED),
        {"release": FEATURES | {"fairness": {"groups": ["town"]}}},
    ),
    "an attribute that features do not need": Case(
        "necessity",
        "Take gender out of `attributes`",
        Request(FEATURES | {"attributes": ["gender"]}, recipient={"disclose": ["gender"]}),
        {"release": FEATURES},
    ),
    "chosen by an attribute": Case(
        "necessity",
        "Take gender out of `where`",
        Request(RECORDS | {"where": {"gender": "F"}}, policy=UNPROTECTED),
        {"release": RECORDS},
    ),
    "an analysis without its column": Case(
        "findings",
        "Send the columns that each analysis needs",
        Request(RECORDS | {"analyses": BY_TOWN}, policy=UNPROTECTED),
        {"release": RECORDS | {"analyses": BY_TOWN, "quasi_identifiers": ["effort", "town"]}},
    ),
    "a figure that does not hold": Case(
        "findings",
        "`kind: statistics`",
        Request(RECORDS | {"analyses": BY_TOWN, "quasi_identifiers": ["town"]}, nobody_passes_in_town_a, UNPROTECTED),
        {"release": {"kind": "statistics", "analyses": BY_TOWN}},
    ),
    "too few synthetic students": Case(
        "fidelity",
        "Raise `students` to 500",
        Request(SYNTHETIC | {"students": 50}),
        {"release": SYNTHETIC | {"students": 500}},
    ),
    "too few to copy": Case(
        "memorisation",
        "`kind: statistics`",
        Request(SYNTHETIC, lambda students: students.head(100)),
        {"release": {"kind": "statistics", "analyses": BY_TOWN}},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_following_the_remedy_gets_through(institution, roster, case):
    students = roster.assign(town=np.array(list("ABC"))[roster.index // 2 % 3])

    def run(request, name="study"):
        lab = {"destination": str(institution.outbox)} | request.recipient
        institution.set_policy(recipients={"lab": lab}, **request.policy)
        return institution.run(institution.sources(students=request.export(students)), request.release, name=name)

    if case.earlier:
        institution.publish(run(case.earlier, "earlier"))
    stopped = run(case.request).result(case.gate)
    assert stopped.verdict != "pass" and case.remedy in stopped.remedy
    followed = run(replace(case.request, **case.change))
    assert followed.state == "awaiting_approval", [(one.summary, one.remedy) for one in followed.results if one.blocks]
    assert not any(case.remedy in result.remedy for result in followed.results)

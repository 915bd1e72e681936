"""The policy, specs and exports that the stack serves. Each test has DAGs and recipients of its own."""

import numpy as np
import pandas as pd
import yaml

from campusgate.ledger import keys
from scripts.local_airflow import ROOT
from tests.institution import cli, table_sources

MARKER = "Zq7Marker"
TEN = [f"batch{number}" for number in range(10)]
LEAKY = {"batch0", "batch1", "leaky"}
NAMES = ["browser", "leaky", "unapproved", "sftp", "killed", "full", "malformed", "triggered", "arriving", *TEN]
FORM_RECIPIENTS = [
    "fact_book",
    "forged",
    "twice",
    "overlapping",
    "edited",
    "stopped",
    "doomed",
    "unreachable",
    "rejected",
    "logged",
]
BY_GENDER = {"table_1.by": "gender", "table_1.rate": "passed"}
FILES = ["datasheet.md", "features.parquet", "manifest.json"]


def write_exports(folder, name):
    """Marked students whose effort tells whether they pass. One row is too long, and goes to the quarantine."""
    random = np.random.default_rng(0)
    effort = random.integers(0, 4, 1200)
    # Each release has ids of its own, so that none reuses another's snapshot.
    students = pd.DataFrame({"student_id": [f"{MARKER}{name}{number:04d}" for number in range(1200)]})
    students = students.assign(gender=np.tile(["F", "M"], 600), effort=effort)
    students["passed"] = (random.random(1200) < np.array([0.1, 0.15, 0.85, 0.9])[effort]).astype(int)
    if name in LEAKY:
        students["club"] = np.tile([0, 1], 600)
    if name == "survey":
        students["year"] = [5] * 4 + [1, 1, 2, 2] * 299
    folder.mkdir(parents=True)
    broken = f"{MARKER}broken,F,1,1,{MARKER}extra,{MARKER}more\n"
    (folder / "students.csv").write_text(students.to_csv(index=False) + broken * (200 if name == "malformed" else 1))
    return table_sources(folder, "students")


def datasets(folder):
    """The sample university's records, and small ones. zoe may ask for all but one."""
    assert cli("sample", folder / "exports").exit_code == 0
    records = yaml.safe_load((ROOT / "include" / "policy.yml").read_text())["datasets"]["records"]
    survey = {"sources": write_exports(folder / "exports" / "survey", "survey")}
    offered = {"records": records, "survey": survey, "doomed": survey}
    return {name: one | {"requesters": ["zoe"]} for name, one in offered.items()} | {"closed": dict(survey)}


def write_project(stack, sftp):
    folder = stack.folder
    recipients = {
        name: {"destination": str(folder / "outbox" / name), "destroy_after_days": 365}
        for name in [*NAMES, *FORM_RECIPIENTS]
    }
    reviewers = {
        name: {"airflow_user": name, "public_key": keys.public_text(key), "email": f"{name}@example.edu"}
        for name, key in stack.keys.items()
    }
    policy = {"recipients": recipients | {"sftp": sftp.recipient()}, "reviewers": reviewers}
    policy |= {"datasets": datasets(folder), "emails": {"zoe": "zoe@example.edu"}}
    (folder / "include" / "policy.yml").write_text(yaml.safe_dump(policy))
    for name in NAMES:
        release = {"kind": "features", "table": "students", "target": "passed"}
        spec = {"name": name, "purpose": "Study <b>effort</b> & passing", "recipient": name, "requester": "ana"}
        spec["sources"] = write_exports(folder / "exports" / name, name)
        spec["release"] = release | ({"method": "none"} if name in LEAKY else {})
        spec |= {"schedule": "on_arrival"} if name == "arriving" else {}
        (folder / "include" / "releases" / f"{name}.yml").write_text(yaml.safe_dump(spec))
    (folder / "exports" / "arriving").rename(folder / "exports" / "on_its_way")

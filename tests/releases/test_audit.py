"""The audit, checkpoints, and what `purge` removes and keeps."""

import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from campusgate import releases
from campusgate.errors import Refused
from campusgate.kinds.pathways.evidence import disclosure_of
from campusgate.kinds.pathways.options import PathwaysOptions
from campusgate.ledger.events import Approved, Delivering, Refusal
from tests.institution import cli, cli_json
from tests.prepared import FEATURES, SCRIPT, awaiting_release, set_policy


@pytest.fixture
def release(request):
    return awaiting_release(request)


def releases_with(student):
    return [found["release"] for found in cli_json("audit", "--student", student)[1]["disclosures"]]


def test_the_audit_has_every_request_refusal_vote_and_delivery(institution, release, tmp_path):
    with pytest.raises(Refused):
        releases.approve(release, institution.keys["ana"], "Mine")
    institution.publish(release)
    code, found = cli_json("audit", "--out", tmp_path / "audit")
    assert code == 0
    assert [(event["event"], event["by"]) for event in found["events"]] == [
        ("requested", "ana"),
        ("put to the vote", "campusgate"),
        ("refused", "ana"),
        ("vote to approve", "ben"),
        ("vote to approve", "cai"),
        ("approved", "cai"),
        ("delivery begun", "campusgate"),
        ("delivered", "campusgate"),
    ]
    (delivery,) = found["disclosures"]
    day = datetime.fromisoformat(delivery["at"]).date()
    assert (delivery["recipient"], delivery["purpose"], delivery["approved_by"]) == ("lab", SCRIPT, ["ben", "cai"])
    assert delivery["destroy_by"] == str(day + timedelta(days=365))
    assert "inference: pass" in delivery["gates"]
    assert (delivery["files"], delivery["students"]) == (["datasheet.md", "features.parquet"], 1200)
    assert [cli("audit", "--recipient", name).exit_code for name in ("lab", "lap")] == [0, 2]
    with (tmp_path / "audit" / "audit.csv").open(encoding="utf-8-sig") as file:
        assert [row["purpose"] for row in csv.DictReader(file)] == [f"'{SCRIPT}"] * 8
    assert json.loads((tmp_path / "audit" / "audit.json").read_text())["events"] == found["events"]
    assert "<script" not in (tmp_path / "audit" / "audit.html").read_text()
    assert len(cli_json("audit", "--since", day, "--until", day)[1]["disclosures"]) == 1
    assert cli_json("audit", "--since", day + timedelta(days=2))[1]["events"] == []
    assert cli("audit", "--since", "2030-01-01", "--until", "2020-01-01").exit_code == 2


def test_one_students_releases_are_known_after_a_purge(institution, release):
    assert releases_with("S000007") == []
    institution.publish(release)
    set_policy(institution, limits={"retention_days": 0})
    assert releases.purge().removed
    assert releases_with(" s000007") == [release.id]
    assert [cli("audit", "--student", id).exit_code for id in ("S999999", "S00000")] == [2, 2]
    assert not any("S000007" in path.read_text() for path in institution.workspace.home.glob("audits/*/*"))
    assert "S000007" not in (release.folder / "included.json").read_text()
    (release.folder / "included.json").write_text('{"format": 1, "students": []}')
    assert cli("audit", "--student", "S000007").exit_code == cli("verify").exit_code == 1


def test_a_synthetic_release_counts_for_the_students_that_it_learned_from(release, monkeypatch):
    from campusgate.releases.upkeep.inclusion import write_included

    monkeypatch.setattr(releases.Release, "disclosure", disclosure_of(PathwaysOptions(kind="pathways")))
    pd.DataFrame({"student_id": ["41234.0"]}).to_parquet(release.candidate.private / "students.parquet")
    release.record_event(Approved())
    release.record_event(Delivering(location="there", manifest="", included=write_included(release)))
    assert (releases_with("0041234"), releases_with("S000007")) == ([release.id], [])


def test_a_mistyped_or_empty_id_is_unknown_and_not_none(institution, release):
    known = releases.audit(student="s000007 ")
    assert (known.student_unknown, known.disclosures) == (False, [])
    assert "None. The student is known" in known.write(institution.folder / "known")["html"].read_text()
    for id in ("S00007", "SOOOOO7", '=""', "0"):
        page = releases.audit(student=id).write(institution.folder / "unknown")["html"].read_text()
        assert "Unknown student" in page and "None." not in page
        code, answer = cli_json("audit", "--student", id)
        assert code == 2 and answer["error"].startswith("Unknown student") and "disclosures" not in answer
    assert [cli("audit", "--student", id).exit_code for id in ("", " ")] == [2, 2]


def test_a_kept_checkpoint_shows_that_the_whole_workspace_was_rolled_back(institution, release, tmp_path):
    home = institution.workspace.home
    shutil.copytree(home, tmp_path / "backup")
    institution.publish(release)
    kept = tmp_path / "kept.json"
    assert [cli("checkpoint", kept).exit_code for _ in range(2)] == [0, 2]
    assert cli("verify", "--checkpoint", kept).exit_code == 0
    shutil.rmtree(home)
    shutil.copytree(tmp_path / "backup", home)
    assert cli("verify").exit_code == 0
    assert "cut off" in cli_json("verify", "--checkpoint", kept)[1]["problems"][0]
    for _ in range(9):
        release.record_event(Refusal(act="publish", why="Filler"))
    assert "is not the one that it had" in cli_json("verify", "--checkpoint", kept)[1]["problems"][0]
    kept.write_text(json.dumps(json.loads(kept.read_text()) | {"entries": 0}))
    assert "was edited" in cli_json("verify", "--checkpoint", kept)[1]["problems"][0]


def files_with_student_ids(home):
    """Ids may be compressed, so every table and database counts."""
    return {path.relative_to(home).as_posix() for path in home.rglob("*") if path.suffix in {".parquet", ".duckdb"}}


def test_purge_waits_for_the_retention_and_for_the_decision(institution, release):
    home = institution.workspace.home
    set_policy(institution, limits={"retention_days": 0})
    assert not any(path.startswith(("releases", "snapshots", "derived")) for path in releases.purge().removed)
    before = files_with_student_ids(home)
    releases.reject(release, institution.keys["ben"], "No")
    set_policy(institution)
    assert releases.purge().removed == []
    set_policy(institution, limits={"retention_days": 0})
    planned = cli_json("purge", "--dry-run")[1]["removed"]
    assert files_with_student_ids(home) == before
    assert cli_json("purge")[1]["removed"] == planned
    assert files_with_student_ids(home) == set()
    assert releases.purge().removed == []
    assert cli("verify").exit_code == cli("show", release.id).exit_code == 0
    release.report.write_text("Edited")
    assert cli("verify").exit_code == 1


def test_purge_keeps_what_a_pending_release_shares_and_what_later_ones_add_up_with(institution, roster):
    set_policy(institution, limits={"retention_days": 0})
    sources = institution.sources(students=roster)
    first = institution.run(sources, FEATURES)
    institution.publish(first)
    second = releases.request(institution.spec(sources, FEATURES))
    with institution.workspace.lock(f"{second.id}-ingest"), ThreadPoolExecutor() as elsewhere:
        assert elsewhere.submit(releases.purge).result().postponed
    assert not releases.purge().postponed
    releases.ingest(second)
    releases.purge()
    releases.check(second, "quality")
    releases.build(second)
    for gate in second.spec.release.gates:
        assert getattr(releases.check(second, gate), "verdict", None) != "inconclusive"
    assert not (first.candidate.private / "uncensored.parquet").exists()
    assert releases.verify().problems == []
    (first.candidate.private / "keys.parquet").unlink()
    assert "keys.parquet" in releases.verify().problems[0]


def test_purge_does_not_take_the_defaults_for_a_policy_that_it_cannot_see(institution, release):
    institution.workspace.policy_path.unlink()
    assert "CAMPUSGATE_POLICY" in cli_json("purge")[1]["error"]


def test_purge_ends_a_release_whose_checks_were_abandoned(institution, roster, monkeypatch):
    class NextYear(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(UTC) + timedelta(days=365)

    release = releases.request(institution.spec(institution.sources(students=roster), FEATURES))
    releases.ingest(release)
    monkeypatch.setattr("campusgate.releases.upkeep.purging.datetime", NextYear)
    assert releases.purge().abandoned == [release.id]
    assert release.state == "blocked"
    assert files_with_student_ids(institution.workspace.home) == set()

"""Nothing that later releases are coded from or judged against is lost in silence, nor by renaming a recipient."""

import hmac
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from campusgate import releases
from campusgate.config import load_policy
from campusgate.errors import BadInput, Refused
from campusgate.releases.approval import budget
from campusgate.releases.building.codes import codes_for
from campusgate.releases.preconditions import Preconditions
from campusgate.storage import file_digest
from tests.institution import verdicts
from tests.releases.stored_workspace import RECORDS, STORED

BY_TOWN = {"kind": "records", "quasi_identifiers": ["town"], "sensitive": ["passed"]}
KEPT = ["contents.json", "private/keys.parquet", "private/recoding.json"]


@pytest.fixture
def students():
    numbers = np.arange(300)
    ids = [f"{number * 7 + 1000:07d}" for number in numbers]
    return pd.DataFrame({"student_id": ids, "town": np.array(list("ABC"))[numbers % 3], "passed": numbers % 2})


def set_recipients(institution, retired=(), **recipients):
    listed = {
        name: {"destination": str(institution.outbox / name), "linkable": True} | terms
        for name, terms in recipients.items()
    }
    institution.set_policy(recipients=listed, retired_recipients=list(retired), protect=[])


def run(institution, students, recipient="lab"):
    return institution.run(institution.sources(students=students), BY_TOWN, recipient=recipient)


def ingested(institution, students, kind=BY_TOWN, recipient="lab"):
    spec = institution.spec(institution.sources(students=students), kind, recipient=recipient)
    release = releases.request(spec, institution.workspace)
    releases.ingest(release)
    return release


def codes(release):
    return pd.read_parquet(release.candidate.crosswalk).set_index("student_id")["code"].to_dict()


@pytest.fixture
def first(institution, students):
    set_recipients(institution, lab={})
    release = run(institution, students)
    institution.publish(release)
    return release


@pytest.fixture
def of_first_version(institution):
    """The delivered release of a workspace whose ledger holds no hashes of the files that stay behind."""
    folder = institution.folder / "stored"
    shutil.unpack_archive(STORED / "test-only-format-1.zip", folder)
    shutil.copytree(folder / "home", institution.workspace.home, dirs_exist_ok=True)
    set_recipients(institution, lab={}, vendor={})
    (path,) = institution.workspace.home.glob("releases/roster-*")
    return releases.Release(path.name), pd.read_csv(folder / "students.csv", dtype="str")


@contextmanager
def damaged(path, how):
    """Damage a file, and restore it afterwards."""
    whole = path.read_bytes()
    if how == "deleted":
        path.unlink()
    elif how == "emptied":
        path.write_bytes(b"")
    elif path.suffix == ".parquet":
        pd.read_parquet(path).iloc[1:].to_parquet(path)
    else:
        path.write_text('{"format": 1, "codes": {}}')
    try:
        yield
    finally:
        path.write_bytes(whole)


def assert_every_loss_is_reported(release):
    home = release.workspace.home
    paths = [release.candidate.folder / name for name in KEPT]
    paths += [*home.glob("codes/*.json"), home / "profiles" / f"{release.id}.json"]
    assert len(paths) == 5
    for path in paths:
        # A profile of the first version has nothing that its content could be compared with.
        for how in ["deleted", "emptied"] + (["cut"] if path.parent.name != "profiles" else []):
            with damaged(path, how):
                (problem,) = releases.verify().problems
                assert path.name in problem and release.id in problem
    assert releases.verify().problems == []


def test_verify_reports_every_loss_also_after_a_purge(institution, first):
    institution.set_policy(limits={"retention_days": 0})
    assert releases.purge().removed
    assert_every_loss_is_reported(first)


def test_verify_reports_every_loss_of_the_first_version(of_first_version):
    assert_every_loss_is_reported(of_first_version[0])


def test_verify_reports_two_students_whose_codes_were_swapped(institution, first):
    (path,) = institution.workspace.home.glob("codes/*.json")
    one, other = list(codes(first).values())[:2]
    path.write_text(path.read_text().replace(one, "?").replace(other, one).replace("?", other))
    assert path.name in releases.verify().problems[0]


@pytest.mark.parametrize("name", KEPT)
def test_nothing_is_judged_against_a_damaged_release(institution, students, first, name):
    with damaged(first.candidate.folder / name, "emptied"):
        second = run(institution, students)
    assert (second.state, verdicts(second)["anonymity"]) == ("blocked", "inconclusive")
    assert name in second.result("anonymity").summary


def test_nobody_is_coded_anew_when_the_codes_are_lost(institution, students, first):
    (path,) = institution.workspace.home.glob("codes/*.json")
    checked = ingested(institution, students, BY_TOWN | {"format": "csv"})
    releases.check(checked, "quality")
    with damaged(path, "deleted"):
        second = run(institution, students)
        assert (second.state, verdicts(second)) == ("blocked", {"quality": "inconclusive"})
        with pytest.raises(Refused, match="cannot be given again"):
            releases.build(checked)
        assert not path.exists()
    releases.build(checked)
    assert codes(checked) == codes(first)


def test_a_release_does_not_leave_once_what_later_ones_need_is_lost(institution, students):
    set_recipients(institution, lab={})
    release = run(institution, students)
    institution.approve(release)
    for path in [*institution.workspace.home.glob("codes/*.json"), release.candidate.folder / KEPT[1]]:
        with damaged(path, "cut"), pytest.raises(Refused, match=r"lost the codes|not those that were built"):
            releases.publish(release)
    assert institution.delivered() == []


def test_a_lost_profile_is_flagged(institution, students, first):
    with damaged(institution.workspace.home / "profiles" / f"{first.id}.json", "emptied"):
        result = releases.check(ingested(institution, students), "quality")
    assert result.verdict == "flag" and f"kept of {first.id} are lost" in result.summary


def test_an_emptied_list_of_opt_outs_is_not_used(institution, students):
    (institution.folder / "out.csv").write_text(students["student_id"][0])
    institution.set_policy(opt_outs=str(institution.folder / "out.csv"))
    release = ingested(institution, students)
    (release.folder / "opt_outs.json").write_text("[]")
    with pytest.raises(Refused, match=r"opt_outs\.json"):
        releases.check(release, "quality")


def test_a_renamed_recipient_is_flagged_until_it_gets_its_codes_and_history_back(institution, students, first):
    set_recipients(institution, centre={})
    unexplained = run(institution, students, "centre")
    assert verdicts(unexplained)["quality"] == "flag"
    assert "recipients.centre.formerly" in unexplained.result("quality").remedy

    set_recipients(institution, centre={"formerly": "lab"})
    second = run(institution, students, "centre")
    assert verdicts(second)["quality"] == "pass"
    assert second.record.request.prior_releases == [first.id]
    assert codes(second) == codes(first) and len(codes(first)) == 300
    institution.publish(second)

    # The ledger remembers the first name, so the policy need only give the last.
    set_recipients(institution, institute={"formerly": "centre"})
    third = run(institution, students, "institute")
    assert (verdicts(third)["quality"], third.record.request.prior_releases) == ("pass", [first.id, second.id])
    assert codes(third) == codes(first)
    assert releases.verify().problems == []


def test_only_a_recipient_that_may_be_the_missing_one_is_flagged(institution, students, first):
    def may_be(recipient):
        return Preconditions(institution.workspace).possible_former_names(recipient)

    set_recipients(institution, lab={}, vendor={})
    assert may_be("vendor") == []
    institution.publish(run(institution, students, "vendor"))
    set_recipients(institution, vendor={}, centre={})
    assert (may_be("vendor"), may_be("centre")) == ([], ["lab"])
    institution.publish(run(institution, students, "centre"))
    assert may_be("centre") == ["lab"]
    set_recipients(institution, retired=["lab"], vendor={}, centre={})
    assert may_be("centre") == []


def test_codes_of_the_first_version_survive_a_renaming_and_respelled_ids(institution, of_first_version):
    release, students = of_first_version
    set_recipients(institution, centre={"formerly": ["lab"]}, vendor={})
    students["student_id"] = students["student_id"].str.lower()
    keys = students[["student_id"]]
    given = codes_for(ingested(institution, students, RECORDS, "centre").context(), keys)
    again = dict(zip(keys["student_id"].str.upper(), given, strict=True))
    assert len(codes(release)) > 250 and codes(release).items() <= again.items()


def test_ids_that_differ_only_by_zeros_in_one_export_keep_apart(institution, students, first):
    context = ingested(institution, students).context()
    assert codes_for(context, pd.DataFrame({"student_id": ["1000"]})).tolist() == [codes(first)["0001000"]]
    short, long = codes_for(context, pd.DataFrame({"student_id": ["1000", "0001000"]}))
    assert short != long == codes(first)["0001000"]


@pytest.mark.parametrize(
    ("recipients", "retired"),
    [
        ({"lab": {}, "centre": {"formerly": "lab"}}, []),
        ({"one": {"formerly": "lab"}, "other": {"formerly": "lab"}}, []),
        ({"centre": {"formerly": "lab"}}, ["lab"]),
        ({"lab": {}}, ["lab"]),
    ],
)
def test_a_name_belongs_to_one_recipient(institution, recipients, retired):
    set_recipients(institution, retired, **recipients)
    with pytest.raises(BadInput, match="'lab'"):
        load_policy(institution.workspace)


@pytest.mark.parametrize(("format", "spelled"), [(1, "12-345"), (2, "0012345.0")])
def test_a_budget_roster_of_either_format_charges_its_students(institution, monkeypatch, format, spelled):
    workspace = institution.workspace
    release = ingested(institution, pd.DataFrame({"student_id": [spelled, "777"], "town": "A", "passed": 1}))
    stored = {1: b"12-345", 2: b"12345"}[format]
    path = budget.roster_path(workspace, "earlier")
    path.write_text(f"format {format}\n{hmac.digest(workspace.derive('budget'), stored, 'sha256')[:10].hex()}")
    charge = budget.Charge("earlier", 3, 0, True, budget._numbering(release.spec), file_digest(path))
    monkeypatch.setattr(budget, "charges", lambda records: [charge])
    assert [budget.committed(release, [student]).epsilon for student in (spelled, "777")] == [3, 0]
    path.write_text("")
    assert budget.committed(release, ["777"]).epsilon == 3
    assert "budget/" in releases.verify().problems[0]

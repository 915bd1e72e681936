import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from campusgate.errors import Refused
from campusgate.ledger import Ledger
from campusgate.ledger.events import Approved, Blocked, Built, Ingested, Refusal, Requested

REQUESTED = Requested(
    name="a",
    kind="records",
    purpose="A study",
    recipient="lab",
    public=False,
    requester="ana",
    gates=[],
    approvals=2,
    spec="",
    policy="",
    policy_digest="",
    opt_outs="",
    prior_releases=[],
)


@pytest.fixture
def ledger(institution):
    ledger = Ledger(institution.workspace)
    ledger.append(
        "a", REQUESTED, Ingested(snapshot="", inputs={}, rows={}, exported=[]), Built(files={}, crosswalk=""), Blocked()
    )
    return ledger


def tamper(ledger, *statements):
    with sqlite3.connect(ledger.workspace.home / "ledger.sqlite") as database:
        database.executescript("DROP TRIGGER campusgate_no_update; DROP TRIGGER campusgate_no_delete;")
        database.executescript(";".join(statements))


def test_an_illegal_move_records_nothing(ledger):
    with pytest.raises(Refused, match="blocked cannot be approved"):
        ledger.append("a", Refusal(act="publish", why=""), Approved())
    assert len(ledger.verify()) == 4


@pytest.mark.parametrize("statement", ["UPDATE campusgate_ledger SET actor = 'x'", "DELETE FROM campusgate_ledger"])
def test_the_database_itself_is_append_only(ledger, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sqlite3.connect(ledger.workspace.home / "ledger.sqlite").execute(statement)


@pytest.mark.parametrize(
    ("statements", "finding"),
    [
        (["UPDATE campusgate_ledger SET actor = 'x' WHERE seq = 2"], "entry 2 was edited"),
        (["DELETE FROM campusgate_ledger WHERE seq = 2"], "entry 2 was removed"),
        (["DELETE FROM campusgate_ledger WHERE seq = 4"], "cut off"),
        (["DELETE FROM campusgate_ledger"], "cut off"),
        (["UPDATE campusgate_ledger SET seq = 9 WHERE seq = 2"], "entry 9 was edited"),
    ],
)
def test_tampering_is_found(ledger, statements, finding):
    tamper(ledger, *statements)
    with pytest.raises(Refused, match=finding):
        ledger.verify()


def test_rehashing_an_edit_does_not_hide_it(ledger):
    forged = replace(ledger.verify()[-1], event="submitted")
    tamper(ledger, f"UPDATE campusgate_ledger SET event = 'submitted', hash = '{forged.content_hash()}' WHERE seq = 4")
    with pytest.raises(Refused, match="entry 4 was edited"):
        ledger.verify()


def test_appending_does_not_paper_over_a_cut_end(ledger):
    tamper(ledger, "DELETE FROM campusgate_ledger WHERE seq = 4")
    with pytest.raises(Refused, match="cut off"):
        ledger.append("b", REQUESTED)


def test_simultaneous_writers_make_one_chain(institution):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: Ledger(institution.workspace).append(f"r{n}", REQUESTED), range(12)))
    assert len(Ledger(institution.workspace).verify()) == 12


def test_records_follow_the_ledger_as_it_grows(ledger):
    before = ledger.records()
    ledger.append("b", REQUESTED)
    ledger.append("a", Refusal(act="publish", why=""))
    assert [(record.id, len(record.entries)) for record in ledger.records()] == [("a", 5), ("b", 1)]
    assert [(record.id, len(record.entries)) for record in before] == [("a", 4)]
    assert [record.id for record in ledger.records().named("a")] == ["a", "b"]


@pytest.mark.parametrize(
    ("statement", "finding"),
    [
        ("UPDATE campusgate_ledger SET actor = 'x' WHERE seq = 2", "entry 2 was edited"),
        ("UPDATE campusgate_ledger SET seal = 'x' WHERE seq = 2", "entry 2 was edited"),
        ("DELETE FROM campusgate_ledger WHERE seq = 2", "entry 2 was removed"),
        ("DELETE FROM campusgate_ledger WHERE seq = 4", "cut off"),
    ],
)
def test_tampering_is_found_by_a_process_that_verified_the_ledger_before(ledger, statement, finding):
    written = ledger.verify()
    tamper(ledger, statement)
    with suppress(Refused):
        assert ledger.records()[0].entries == written
    with pytest.raises(Refused, match=finding):
        ledger.verify()


def test_records_are_those_of_a_restored_backup(ledger, tmp_path):
    home = ledger.workspace.home
    shutil.copytree(home, tmp_path / "backup")
    ledger.append("b", REQUESTED)
    assert len(ledger.records()) == 2
    shutil.copytree(tmp_path / "backup", home, dirs_exist_ok=True)
    ledger.append("c", REQUESTED)
    assert [record.id for record in ledger.records()] == ["a", "c"]

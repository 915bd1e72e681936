"""The policy adds gates, and lists the kinds that a recipient may get. A release keeps the gates of its request."""

from dataclasses import replace
from importlib.metadata import EntryPoint

import pytest

from campusgate import registry, releases
from campusgate.disclosure import Form
from campusgate.errors import BadInput, Refused
from campusgate.gates.gate import gate
from campusgate.gates.result import GateResult
from tests.airflow.test_operators import CONTEXT, run_until_waiting, tasks_of
from tests.institution import verdicts

RECORDS = {"kind": "records", "quasi_identifiers": ["effort"]}
OWN_GATES = ("quality", *registry.kind("records").gates)


@gate(Form.REAL_ROWS)
def lenient(context):
    return GateResult(name="lenient", verdict="pass", summary="Nothing is wrong.")


@gate(Form.REAL_ROWS)
def strict(context):
    return GateResult(name="strict", verdict="fail", summary="Nothing may leave today.", remedy="Wait.")


@gate(Form.AGGREGATES)
def for_tables(context):
    return GateResult(name="for_tables", verdict="pass", summary="Nothing is wrong.")


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    for name in ("lenient", "strict", "for_tables"):
        point = EntryPoint(name, f"{__name__}:{name}", registry.GATES)
        monkeypatch.setitem(registry._entry_points(registry.GATES), name, [point])


@pytest.fixture
def spec(institution, roster):
    return institution.spec(institution.sources(students=roster.head(200)), RECORDS)


def set_policy(institution, lab=None, **settings):
    recipients = {"lab": {"destination": str(institution.outbox)} | (lab or {}), "other": {"gates": "strict"}}
    institution.set_policy(recipients=recipients, protect=[], **settings)


def give_records_another_gate(monkeypatch, name):
    kind = registry.kind("records")
    monkeypatch.setattr("campusgate.kinds.records.KIND", replace(kind, gates=(*kind.gates, name)))


def test_the_policys_gates_run_last_and_once(institution, spec):
    set_policy(institution, gates=["lenient", "anonymity"], lab={"gates": "lenient"})
    release = releases.run(spec)
    assert release.gate_names == (*OWN_GATES, "lenient")
    assert verdicts(release)["lenient"] == "pass"
    institution.publish(release)
    assert release.state == "published"


@pytest.mark.parametrize(
    ("settings", "name", "verdict"),
    [
        ({"gates": "strict"}, "strict", "fail"),
        ({"lab": {"gates": "strict"}}, "strict", "fail"),
        ({"gates": "for_tables"}, "for_tables", "inconclusive"),
    ],
)
def test_an_added_gate_blocks(institution, spec, settings, name, verdict):
    set_policy(institution, **settings)
    release = releases.run(spec)
    assert (release.state, verdicts(release)[name]) == ("blocked", verdict)
    assert release.result(name).summary in release.read_report()
    with pytest.raises(Refused, match="blocked"):
        institution.approve(release)


def test_a_gate_that_is_not_installed_is_refused_by_name(institution, spec):
    set_policy(institution, lab={"gates": "strikt"})
    with pytest.raises(BadInput, match=r"'strikt' is not installed.*strict"):
        releases.request(spec)


def test_a_recipient_gets_only_its_kinds(institution, spec):
    for kinds, allowed in (("pathways", "pathways"), ([], "nothing")):
        set_policy(institution, lab={"kinds": kinds})
        with pytest.raises(BadInput, match=f"the policy lets lab have {allowed};"):
            releases.request(spec)
    set_policy(institution, lab={"kinds": ["pathways", "records"]})
    assert releases.request(spec).state == "checking"


def test_in_a_dag_submit_runs_the_policys_gates(institution, spec):
    set_policy(institution, gates="lenient")
    tasks = tasks_of(spec, notifiers=[])
    assert "lenient" not in tasks
    assert verdicts(releases.Release(run_until_waiting(tasks).release))["lenient"] == "pass"


def test_in_a_dag_a_gate_of_the_policy_blocks(institution, spec):
    from airflow.sdk.exceptions import AirflowFailException

    set_policy(institution, lab={"gates": "strict"})
    with pytest.raises(AirflowFailException, match=": blocked"):
        run_until_waiting(tasks_of(spec, notifiers=[]))


def test_a_kinds_new_gate_judges_new_releases_and_strands_no_approved_one(institution, spec, monkeypatch):
    set_policy(institution)
    approved = releases.run(spec)
    institution.approve(approved)
    give_records_another_gate(monkeypatch, "strict")
    assert verdicts(releases.run(spec))["strict"] == "fail"
    releases.publish(releases.Release(approved.id))
    assert (approved.state, approved.gate_names) == ("published", OWN_GATES)


def test_a_dag_that_gains_a_gate_during_a_run_finishes_that_run(institution, spec, monkeypatch):
    set_policy(institution)
    next(iter(tasks_of(spec).values())).execute(CONTEXT)
    give_records_another_gate(monkeypatch, "strict")
    tasks = tasks_of(spec, notifiers=[])
    assert "strict" in tasks
    assert releases.Release(run_until_waiting(tasks).release).gate_names == OWN_GATES

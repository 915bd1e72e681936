"""What every registered kind of release must do. A kind joins by adding a file to `examples/`."""

import dataclasses
import re

import pandas as pd
import pytest

from campusgate import registry, releases
from campusgate.config.release import ReleaseOptions
from campusgate.disclosure import Form
from campusgate.errors import Refused
from campusgate.gates.gate import Gate, find_gate
from campusgate.releases.approval import budget
from campusgate.releases.asking.questions import KindForm
from tests.kinds.example import EXAMPLES, RARE, example_of
from tests.kinds.journey import Journey

KINDS = registry.names(registry.KINDS)
STUDENT_ID = re.compile(r"PUPIL\d+", re.IGNORECASE)
# Synthetic rows add nothing to earlier releases, and identified rows hide nothing that differencing could find.
PROTECTED_BY_GROUPS = {Form.REAL_ROWS, Form.AGGREGATES}


@pytest.fixture(scope="module", params=KINDS)
def journey(request, tmp_path_factory):
    return Journey(example_of(request.param), tmp_path_factory.mktemp(request.param))


def ids_under(folder):
    """Every student's id that can be read from a file in `folder`."""
    found = set()
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        text = pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text("latin-1")
        found |= {id.upper() for id in STUDENT_ID.findall(text)}
    return found


def students_behind(release):
    return set(pd.read_parquet(release.candidate.folder / release.built_disclosure.students)["student_id"])


def audited(journey, student):
    return [found.release for found in releases.audit(journey.institution.workspace, student=student).disclosures]


def purge_everything(journey):
    journey.set_policy(limits={"retention_days": 0})
    assert releases.purge(journey.institution.workspace).removed


def give_an_unknown_form(monkeypatch, release):
    """As if a kind from another package had built it."""
    recorded = releases.Release.disclosure_in

    def disclosure_in(self, record):
        found = recorded(self, record)
        return found.model_copy(update={"form": "sketches"}) if self.id == release.id else found

    monkeypatch.setattr(releases.Release, "disclosure_in", disclosure_in)


def test_there_is_an_example_for_each_kind_and_no_other():
    assert sorted(path.stem for path in EXAMPLES.glob("*.py")) == KINDS
    with pytest.raises(AssertionError, match="Give the kind 'sketches' an example"):
        example_of("sketches")


@pytest.mark.parametrize("name", KINDS)
def test_everything_that_a_kind_names_is_there(name):
    kind = registry.kind(name)
    example = example_of(name)
    for part, reference in dataclasses.asdict(kind).items():
        if isinstance(reference, str):
            named = registry.resolve(reference)
            assert isinstance(named, KindForm) if part == "form" else callable(named)
    options = registry.resolve(kind.options)
    assert issubclass(options, ReleaseOptions)
    assert options.model_validate(example.release).kind == name
    for gate in ["quality", *kind.gates, *kind.own_gates]:
        assert isinstance(find_gate(gate, name), Gate)
        assert example.form in find_gate(gate, name).forms


def test_it_states_what_it_discloses(journey):
    release = journey.after("build")
    disclosure = release.built_disclosure
    assert disclosure.form == journey.example.form
    assert bool(disclosure.shows) == (disclosure.form != Form.SYNTHETIC)
    assert {table.name for table in disclosure.shows} <= set(release.candidate.tables)
    assert journey.student_ids[-1] in students_behind(release)
    leaving = ids_under(release.candidate.outgoing)
    assert leaving <= (students_behind(release) if disclosure.form == Form.IDENTIFIED else set())


def test_a_kill_in_any_stage_leaves_one_whole_release(journey):
    release = journey.after("publish")
    stages = {"request", "ingest", "build", *release.gate_names, "submit", "vote", "approve", "publish"}
    assert set(+journey.kills) == stages
    assert journey.problems_after_kills == []
    assert releases.verify(release.workspace).problems == []
    assert [record.state for record in release.ledger.records()] == ["published"]
    (delivered,) = journey.institution.outbox.iterdir()
    for built in release.candidate.outgoing.iterdir():
        assert (delivered / built.name).read_bytes() == built.read_bytes()


def test_students_who_opted_out_are_in_nothing_that_it_builds(journey):
    built = ids_under(journey.after("build").candidate.folder)
    assert journey.student_ids[-1] in built
    assert built.isdisjoint(journey.opted_out)


def test_an_opt_out_after_the_approval_stops_the_delivery(journey):
    release = journey.after("approve")
    journey.set_opt_outs([*journey.opted_out, journey.student_ids[-1]])
    with pytest.raises(Refused, match="opt-outs has changed"):
        releases.publish(release)
    assert journey.institution.delivered() == []


def test_a_students_audit_lists_it_once_it_has_left_and_after_a_purge(journey):
    student = journey.student_ids[-1]
    journey.after("approve")
    assert audited(journey, student) == []
    release = journey.after("publish")
    assert audited(journey, student) == [release.id]
    purge_everything(journey)
    assert audited(journey, student) == [release.id]
    assert audited(journey, journey.opted_out[0]) == []


def test_a_purge_leaves_no_student_of_a_rejected_release(journey):
    release = journey.after("submit")
    releases.reject(release, journey.institution.keys["ben"], "Not needed")
    purge_everything(journey)
    assert ids_under(release.workspace.home) == set()
    assert releases.verify(release.workspace).problems == []


def test_a_purge_keeps_of_a_delivery_only_what_later_releases_are_judged_against(journey):
    release = journey.after("publish")
    candidate, disclosure = release.candidate, release.built_disclosure
    purge_everything(journey)
    assert releases.verify(release.workspace).problems == []
    assert candidate.outgoing.exists() == (disclosure.form in PROTECTED_BY_GROUPS)
    if disclosure.adds_up:
        assert students_behind(release)
        kept = {path.relative_to(candidate.folder).as_posix() for path in candidate.private.iterdir()}
        assert kept <= set(disclosure.read_later)
    else:
        assert ids_under(release.workspace.home) == set()


def test_its_privacy_cost_is_reserved_then_spent_and_outlives_a_purge(journey):
    epsilon = journey.example.epsilon

    def charged(release):
        return [(charge.epsilon, charge.spent) for charge in budget.charges(release.ledger.records())]

    assert charged(journey.after("vote")) == []
    assert charged(journey.after("approve")) == ([(epsilon, False)] if epsilon else [])
    release = journey.after("publish")
    purge_everything(journey)
    assert charged(release) == ([(epsilon, True)] if epsilon else [])
    following = releases.request(journey.spec(), release.workspace)
    releases.ingest(following)
    assert budget.committed(following, journey.student_ids[-1:]).epsilon == (epsilon or 0)


def test_the_next_edition_cannot_differ_by_one_student(journey):
    first = journey.after("publish")
    held = students_behind(first)
    purge_everything(journey)
    second = releases.request(journey.spec(without=journey.student_ids[-1]), first.workspace)
    releases.ingest(second)
    (prior,) = second.context().prior_releases
    assert (prior.id, prior.disclosure.adds_up) == (first.id, journey.example.form != Form.SYNTHETIC)
    if journey.example.form in PROTECTED_BY_GROUPS:
        second = releases.run(journey.spec(without=journey.student_ids[-1]), first.workspace)
        failed = [result for result in second.results if result.verdict == "fail"]
        is_refused = any(first.id in result.model_dump_json() for result in failed)
        is_held_back = second.state == "nothing_new_yet"
        assert is_refused or is_held_back or len(held ^ students_behind(second)) >= second.context().limits.k


def test_no_gate_passes_a_form_that_it_does_not_know(journey, monkeypatch):
    release = journey.after("build")
    give_an_unknown_form(monkeypatch, release)
    assert {releases.check(release, gate).verdict for gate in release.gate_names[1:]} == {"inconclusive"}
    releases.submit(release)
    assert release.state == "blocked"


def test_it_is_inconclusive_beside_a_prior_release_of_an_unknown_form(journey, monkeypatch):
    if journey.example.form not in PROTECTED_BY_GROUPS:
        pytest.skip("This form is not compared with prior releases.")
    first = journey.after("publish")
    give_an_unknown_form(monkeypatch, first)
    second = releases.run(journey.spec(), first.workspace)
    assert second.state == "blocked"
    assert any(result.verdict == "inconclusive" and "sketches" in result.summary for result in second.results)


def test_no_students_value_is_in_a_log_the_ledger_or_a_report(journey):
    release = journey.after("publish")
    assert release.id in journey.output
    written = {
        "logs": journey.output,
        "ledger": repr(release.record.entries),
        "report": release.read_report(),
        "results": repr(release.results),
        "audit": repr(releases.audit(release.workspace)),
        "data sheet": (release.candidate.outgoing / "datasheet.md").read_text(),
    }
    assert [place for place, text in written.items() if STUDENT_ID.search(text) or RARE in text] == []

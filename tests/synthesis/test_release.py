from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from campusgate import releases
from campusgate.disclosure import Form
from campusgate.errors import BadInput, Refused
from campusgate.gates.gate import gate
from campusgate.kinds.pathways import build
from campusgate.kinds.pathways.evidence import PathwaysEvidence, Samples, real_histories
from campusgate.kinds.pathways.gates import fidelity, memorisation
from campusgate.kinds.pathways.histories import continuing_students, control_of, read_histories
from campusgate.kinds.pathways.seeds import sampling_seed
from campusgate.ledger.events import Built
from campusgate.releases.approval import budget
from campusgate.releases.models import model_of
from campusgate.sample.transcripts import CALENDAR
from campusgate.synthesis.evaluation.profiles import independent
from campusgate.synthesis.histories import TABLES, Histories
from campusgate.synthesis.pathways import decode
from tests.institution import Institution, cli, cli_json, verdicts
from tests.synthesis.college import RELEASE, exports

PASSED = dict.fromkeys(["quality", "identifiers", "fidelity", "memorisation", "findings"], "pass")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    institution = Institution(tmp_path_factory.mktemp("pathways"))
    release = RELEASE | {"students": 1500, "format": "csv"}
    return institution, institution.run(institution.sources(**exports()), release, term_order=CALENDAR)


def offering(release, invented):
    """The release's case, with other students in the outgoing files."""
    context, ids = release.context(), pd.Series([f"fresh-{number}" for number in range(len(invented))])
    tables = decode(invented, ids, np.random.default_rng(0))
    files = {name: getattr(context.candidate, name) for name in ("folder", "tables")}
    return replace(context, candidate=SimpleNamespace(**files, read=lambda table: getattr(tables, table)))


def test_synthetic_students_pass_and_leave_in_canonical_shape(made):
    institution, release = made
    assert verdicts(release) == PASSED
    students, taken = release.candidate.read("students"), release.candidate.read("enrollments")
    assert list(students) == ["student_id", "gender", "ethnicity"]
    assert list(taken) == ["student_id", "term", "course", "grade"]
    assert len(students) == 1500
    assert students["student_id"].str.startswith("synthetic").all()
    assert set(taken["term"]) == {1, 2, 3, 4}
    assert set(taken["grade"]) == set("ABCDFW")
    assert not taken.duplicated(["student_id", "term", "course"]).any()
    assert len(real_histories(release.candidate)) == 2500
    assert "synthetic" in (release.candidate.outgoing / "datasheet.md").read_text()
    institution.publish(release)
    assert {"students.csv", "enrollments.csv", "student_terms.csv"} < set(institution.delivered())


def test_editions_that_differ_by_one_student_share_no_sampling_noise(made, monkeypatch):
    context = made[1].context()
    real = read_histories(context)
    left_out = np.flatnonzero(~control_of(real, context))[0]
    editions = []
    for cohort in (real, real.only(np.arange(len(real)) != left_out)):
        monkeypatch.setattr(build, "read_histories", lambda context, cohort=cohort: cohort)
        editions.append(build.build(context).tables["students"]["gender"])
    by_chance = (editions[0].value_counts(normalize=True) ** 2).sum()
    assert (editions[0] == editions[1]).mean() == pytest.approx(by_chance, abs=0.07)


def test_the_sampling_seed_owes_nothing_to_ids_or_order(made):
    context = made[1].context()
    real = read_histories(context)
    model = model_of(made[1])
    shuffled = {name: getattr(real, name).sample(frac=1, random_state=0, ignore_index=True) for name in TABLES}
    renamed = {name: rows.assign(student_id="new" + rows["student_id"]) for name, rows in shuffled.items()}
    assert sampling_seed(context, model, replace(real, **renamed)) == sampling_seed(context, model, real)


def test_the_sampling_seed_of_a_private_model_owes_nothing_to_the_students(made):
    context = made[1].context()
    real = read_histories(context)
    model = model_of(made[1])
    model.options = model.options.model_copy(update={"epsilon": 4})
    fewer = real.only(np.arange(len(real)) > 0)
    assert sampling_seed(context, model, fewer) == sampling_seed(context, model, real)


@pytest.mark.parametrize("leak", ["copies", "noisy copies", "a few among many", "diluted", "diluted pairs"])
def test_real_students_with_fresh_ids_are_blocked(made, leak):
    sides, random = Samples.of(made[1].context()), np.random.default_rng(0)
    leaked = sides.training[random.permutation(len(sides.training))[:1500]]
    if leak == "noisy copies":
        changed = (leaked.grades >= 0) & (random.random(leaked.grades.shape) < 0.2)
        leaked.grades[changed] = random.integers(0, 6, changed.sum())
        leaked.fixed[:, 0] = random.integers(0, 2, len(leaked))
    elif leak == "a few among many":
        for part in ("fixed", "enrolled", "termly", "courses", "grades"):
            getattr(leaked, part)[100:] = getattr(sides.released, part)[100:]
    elif leak.startswith("diluted"):
        invented, count = model_of(made[1]).model_.sample(15_000, random), 100
        if leak == "diluted pairs":
            leaked, count = leaked[np.tile(np.arange(75), 2)], 150
            leaked.fixed[:75, 0] ^= 1
            leaked.fixed[75:, 1] ^= 1
        for part in ("fixed", "enrolled", "termly", "courses", "grades"):
            getattr(invented, part)[:count] = getattr(leaked, part)[:count]
        leaked = invented
    assert memorisation.check(offering(made[1], leaked)).verdict == "fail"


def test_a_few_verbatim_students_block_though_the_attacks_stay_under_their_limits(made):
    sides = Samples.of(made[1].context())
    longest = np.argsort(-sides.training.load.sum(axis=1))[:10]
    for part in ("fixed", "enrolled", "termly", "courses", "grades"):
        getattr(sides.released, part)[-10:] = getattr(sides.training, part)[longest]
    result = memorisation.check(offering(made[1], sides.released))
    assert result.verdict == "fail"
    assert "more than chance explains" in result.summary


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_many_more_synthetic_students_than_real_ones_are_no_leak(made, seed):
    invented = model_of(made[1]).model_.sample(30_000, np.random.default_rng(seed))
    assert memorisation.check(offering(made[1], invented)).verdict == "pass"


def test_each_chart_shows_the_figures_of_the_outgoing_files(made, monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.append(figure.axes[-1]))
    details = fidelity.check(made[1].context()).details
    charts = dict(zip((block.title for block in details if block.kind == "chart"), drawn, strict=True))
    students = made[1].candidate.read("students").set_index("student_id")
    taken = made[1].candidate.read("enrollments").astype({"term": int})
    terms = taken.assign(passed=taken["grade"].isin(list("ABCD"))).groupby(["student_id", "term"])["passed"]
    passed_all = terms.all().unstack().reindex(students.index)
    enrolled = passed_all.notna()

    def series(title, name="Synthetic"):
        handles, names = charts.pop(title).get_legend_handles_labels()
        return handles[names.index(name)]

    assert series("Persistence").get_ydata() == pytest.approx(100 * enrolled.mean().to_numpy())

    loads = series("Course load").datavalues
    common = terms.size().groupby(terms.size()).filter(lambda same: same.index.unique("student_id").size >= 10)
    assert loads == pytest.approx(100 * np.bincount(common, minlength=len(loads)) / terms.ngroups)

    outcomes = {"enrolled in term 3": enrolled[3], "passed every course of term 1": passed_all[1].astype(bool)}
    for name, shows in outcomes.items():
        groups = [label.get_text().split(": ") for label in charts[f"Gaps: {name}"].get_yticklabels()]
        gaps = [100 * (shows[students[column] == value].mean() - shows.mean()) for column, value in groups]
        assert len(gaps) >= 4
        assert series(f"Gaps: {name}").datavalues == pytest.approx(gaps)

    # Flows of fewer than k students are left out of the boxes.
    boxes = series("Flows of students", "passed all").datavalues
    assert boxes == pytest.approx(passed_all.eq(True).mean().to_numpy(), abs=20 / len(students))

    # This one is of a sample as large as the held-out students.
    held_out = real_histories(made[1].candidate).students["held_out"].sum()
    samples = (students.sample(held_out, random_state=seed).value_counts() for seed in range(30))
    below_k = [100 * sizes[sizes < 10].sum() / held_out for sizes in samples]
    assert series("Students below k").get_ydata()[0] == pytest.approx(np.mean(below_k), abs=3 * np.std(below_k))
    assert not charts


def test_independent_columns_are_flagged(made):
    baseline = independent(Samples.of(made[1].context()).training, 1000, np.random.default_rng(0))
    result = fidelity.check(offering(made[1], baseline))
    assert result.verdict == "flag"
    assert result.value > result.limit


def test_an_erased_equity_group_is_flagged(made):
    released = Samples.of(made[1].context()).released
    released.fixed[:, 1] = released.fixed[:, 1].clip(1)
    result = fidelity.check(offering(made[1], released))
    assert result.verdict == "flag"
    assert "No synthetic student has this ethnicity: Asian" in result.summary


def test_the_commands_explain_and_try_changes(made, monkeypatch, tmp_path):
    monkeypatch.setenv("CAMPUSGATE_HOME", str(made[0].workspace.home))
    id, page = made[1].id, tmp_path / "page.html"
    assert "eligibility" in cli_json("pathways", "explain", id, "ENG102", "--report", page)[1]["parents"]
    assert "not causal" in page.read_text()
    _, found = cli_json(
        "pathways", "what-if", id, "--prerequisite", "PSY101=ART109", "--students", 500, "--report", page
    )
    assert found["outcomes"]["Took PSY101"]["what if"] < found["outcomes"]["Took PSY101"]["as fitted"] / 2
    for wrong in (["--fix", "gender=Q"], ["--fix", "gender"], ["--odds", "enrols=no:x"], []):
        assert cli("pathways", "what-if", id, *wrong).exit_code == 2


def test_where_leaves_out_students_who_entered_earlier(made):
    context = made[1].context()
    asked = type(context.spec.release).model_validate(RELEASE | {"where": {"term": {"from": "2022FA"}, "gender": "F"}})
    found = read_histories(replace(context, spec=context.spec.model_copy(update={"release": asked})))
    terms, students = exports()["student_terms"], exports()["students"].query("gender == 'F'")["student_id"]
    assert set(found.students["student_id"]) == set(students) - set(
        terms[terms["term"] < "2022FA"]["student_id"]
    ) - set(terms[terms["term"] == "2022SP"]["student_id"])


@pytest.mark.parametrize(
    "wrong",
    [{"epsilon": 1, "model": "tables"}, {"delta": 1e-6}, {"programme": "major"}, {"attributes": ["student_id"]}],
)
def test_a_contradictory_spec_is_refused(institution, wrong):
    with pytest.raises(BadInput, match="release"):
        institution.run([{"format": "table", "path": "students.csv"}], RELEASE | wrong)


def small_college(institution, prefix="S"):
    """Terms without courses, a value that two students hold and one that forty do."""
    random, ids = np.random.default_rng(0), [f"{prefix}{number:05d}" for number in range(4000)]
    students = pd.DataFrame({"student_id": ids, "gender": [*random.choice(["F", "M"], 3998), "Quirk", "Quirk"]})
    students.loc[:39, "gender"] = "X"
    terms = pd.DataFrame({"student_id": ids * 2, "term": np.repeat([1, 2], 4000)})[:7000]
    return institution.sources(students=students, student_terms=terms.assign(major=random.choice(["a", "b"], 7000)))


def test_the_budget_is_reserved_spent_and_never_overdrawn(institution, monkeypatch):
    monkeypatch.setattr(fidelity, "check", gate(*Form)(lambda context: None))
    private = {"kind": "pathways", "attributes": ["gender", "major"], "epsilon": 6}
    sources = small_college(institution)
    racers = [institution.run(sources, private, name=name) for name in ("one", "two")]
    sheet = (racers[0].candidate.outgoing / "datasheet.md").read_text()
    assert "differentially private" in sheet
    assert "Quirk" not in (racers[0].candidate.private / "model.json").read_text()
    before = racers[0].record.require(Built).files
    releases.build(racers[0])
    assert [entry.details.files for entry in racers[0].record.all(Built)] == [before]

    for release in racers:
        institution.approve(release, ["ben"])
    with ThreadPoolExecutor(2) as pool:
        errors = [job.exception() for job in [pool.submit(institution.approve, one, ["cai"]) for one in racers]]
    assert sorted(type(error).__name__ for error in errors) == ["NoneType", "Refused"]
    winner, loser = racers if errors[0] is None else racers[::-1]
    assert [charge.spent for charge in budget.charges(winner.ledger.records())] == [False]

    releases.reject(winner, institution.keys["dee"], "Not needed")
    institution.approve(loser, ["cai"])
    releases.publish(loser)
    assert [(charge.release, charge.spent) for charge in budget.charges(loser.ledger.records())] == [(loser.id, True)]
    assert budget.committed(winner, ["S00001"]) == (6, 1e-7)
    assert budget.committed(winner, ["T00001"]) == (0, 0)
    with pytest.raises(Refused, match="4 is left"):
        budget.reserve(winner)
    small = winner.spec.release.model_copy(update={"epsilon": 1})
    assert budget.shortfall(winner, small, budget.Taken(6, 9e-5)) == ""
    assert "Lower `delta`" in budget.shortfall(winner, small, budget.Taken(6, 1e-4))
    renumbered = releases.request(institution.spec(small_college(institution, "T"), private), institution.workspace)
    releases.ingest(renumbered)
    assert budget.committed(renumbered, ["T00001"]).epsilon == 6
    (institution.workspace.folder("budget") / f"{loser.id}.txt").unlink()
    assert budget.committed(winner, ["T00001"]).epsilon == 6


def test_a_student_whose_only_term_is_too_rare_to_model_is_charged(institution):
    sources = small_college(institution)
    for source, row in zip(sources, ("LONE,F\n", "LONE,3,a\n"), strict=True):
        with (institution.folder / source["path"]).open("a") as export:
            export.write(row)
    private = {"kind": "pathways", "attributes": ["gender", "major"], "epsilon": 6}
    release = institution.run(sources, private)
    assert "LONE" not in set(PathwaysEvidence.of(release.candidate).students["student_id"])
    institution.approve(release)
    following = releases.request(institution.spec(sources, private), institution.workspace)
    releases.ingest(following)
    assert budget.committed(following, ["LONE"]).epsilon == 6


def test_a_group_that_privacy_pools_is_flagged(institution):
    """At this epsilon, forty holders are over five deviations of the noise short of being named."""
    private = {"kind": "pathways", "attributes": ["gender", "major"], "epsilon": 0.5}
    release = institution.run(small_college(institution), private)
    assert "X" not in set(release.candidate.read("students")["gender"])
    assert "No synthetic student has this gender: X" in release.result("fidelity").summary


def test_the_epsilon_command_plots_and_releases_nothing(institution):
    spec = institution.spec(small_college(institution), {"kind": "pathways", "attributes": ["gender", "major"]})
    code, found = cli_json("pathways", "epsilon", spec, "--try", 4, "--report", institution.folder / "epsilon.html")
    assert code == 0
    assert [(point["epsilon"], point["value"] < 0.62) for point in found["fidelity"]] == [(None, True), (4, True)]
    assert "Fidelity against epsilon" in (institution.folder / "epsilon.html").read_text()
    assert cli_json("list")[1]["releases"] == []


def midfield(folder, **files):
    headers = {
        "student_terms": {},
        "students": {},
        "enrollments": {"term": "term_course", "course": ["abbrev", "number"]},
    }
    return [
        {
            "format": "table",
            "table": table,
            "path": str(folder / file),
            "columns": {"student_id": "mcid"} | headers[table],
        }
        for table, file in files.items()
    ]


def test_a_cohort_of_150_is_too_small_to_release(institution, real_data):
    sources = midfield(real_data / "midfield_toy", students="toy_student.csv.gz", student_terms="toy_term.csv.gz")
    release = institution.run(sources, {"kind": "pathways", "attributes": ["sex", "race", "cip6", "gpa_term"]})
    assert release.state == "blocked"
    assert verdicts(release)["memorisation"] == "inconclusive"
    assert "bug" not in release.result("memorisation").remedy


@pytest.mark.parametrize(
    ("intakes", "left_out"), [([400, 20, 100, 20], 400), ([100, 20, 100, 20], 0), ([400, 60, 8, 2], 0), ([400], 0)]
)
def test_students_who_were_under_way_when_the_export_begins_are_no_entrants(intakes, left_out):
    rows = [(f"{term}-{student}", term) for term, size in enumerate(intakes) for student in range(size)]
    terms = pd.DataFrame(rows, columns=["student_id", "term"])
    assert continuing_students(Histories(terms[["student_id"]], terms)).sum() == left_out

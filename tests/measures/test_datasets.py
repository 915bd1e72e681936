"""What a dataset lets a spec do, and how its roles and words reach the gates, the data sheet and the report."""

import numpy as np
import pandas as pd
import pytest

from campusgate import releases
from campusgate.anonymity.outcomes import Result
from campusgate.errors import BadInput
from campusgate.gates.shared.outcome_readings import read_columns
from campusgate.gates.shared.redefinitions import redefinitions
from campusgate.measures.catalogue import datasets_for
from campusgate.releases import stages
from tests.institution import cli, verdicts

RECORDS = {"kind": "records", "table": "students", "quasi_identifiers": ["campus"]}
MEASURES = {
    "done": {"graduated_within": 1},
    "start": {"first": "gpa"},
    "north": {"sql": "campus = 'North' AND student_id <> 'S000017'"},
    "struggled": {"sql": "start < 2"},
}


@pytest.fixture
def tables():
    random = np.random.default_rng(0)
    ids = [f"S{number:06d}" for number in range(400)]
    students = {
        "student_id": ids,
        "gender": random.choice(["F", "M"], 400),
        "campus": random.choice(["North", "South"], 400),
        "locker": random.choice(["left", "right"], 400),
    }
    terms = {"student_id": ids * 2, "term": np.repeat(["2020FA", "2021SP"], 400), "gpa": random.choice([1.5, 3.5], 800)}
    return {"students": students, "student_terms": terms, "degrees": {"student_id": ids[::2], "term": "2021SP"}}


@pytest.fixture
def define(institution, tables):
    def define(policy=None, **keys):
        sources = institution.sources(**{name: pd.DataFrame(table) for name, table in tables.items()})
        dataset = {
            "sources": [source | {"terms": "seasons"} for source in sources],
            "coverage": {"begins_with_entrants": True},
            "measures": MEASURES,
        }
        institution.set_policy(datasets={"records": dataset | keys}, **(policy or {}))
        return sources

    return define


@pytest.mark.slow
def test_a_release_of_a_dataset_explains_its_measures_and_a_second_one_loads_nothing(institution, define, caplog):
    define(columns={"campus": {"label": "Home campus"}})
    options = RECORDS | {"sensitive": ["done"], "where": {"north": [0, 1]}}
    release = institution.run(None, options, dataset="records")
    assert release.state == "awaiting_approval", verdicts(release)
    sheet = next(release.candidate.outgoing.glob("*.md")).read_text()
    for text in (sheet, release.read_report()):
        assert "took a degree within 1 year" in text and "Home campus" in text and "campus = " in text
        assert "S000017" not in text and "gpa in their first term" not in text

    derived = release.context().snapshot.derived
    before = {path: path.stat().st_mtime_ns for path in derived.rglob("*")}
    caplog.clear()
    with caplog.at_level("INFO"):
        second = stages.request(institution.spec(None, RECORDS, dataset="records", name="other"), institution.workspace)
        stages.ingest(second)
        releases.check(second, "quality")
    assert "have not changed" in caplog.text and "Loading" not in caplog.text
    assert {path: path.stat().st_mtime_ns for path in derived.rglob("*")} == before


def test_measures_inherit_roles_and_adverse_results_under_any_name(requested, tables):
    measures = MEASURES | {"woman": {"sql": "sex = 'F'"}, "women_north": {"sql": "woman AND north"}}
    dataset = {"coverage": {"begins_with_entrants": True}, "columns": {"locker": {"role": "protected"}}}
    context = requested(tables, measures, dataset=dataset, own={"final": {"last": "gpa"}})
    assert context.withheld == ["gender", "locker", "woman", "women_north"]
    assert {"done", "start", "struggled", "final"} <= set(context.policy.outcomes)
    assert "north" not in context.policy.outcomes
    readings = read_columns(context, pd.DataFrame({"done": ["0"], "final": ["1.5"], "struggled": ["1"]}))
    for name, adverse, favourable in [("done", "0", "1"), ("final", "1.5", "3.5"), ("struggled", "1", "0")]:
        assert readings[name].result(adverse) == Result.ADVERSE, name
        assert readings[name].result(favourable) == Result.FAVOURABLE, name


def test_a_declared_identifier_and_a_measure_of_it_cannot_leave(institution, define):
    define(columns={"locker": {"role": "identifier"}}, measures={"side": {"sql": "upper(locker)"}})
    spec = institution.spec(None, RECORDS | {"quasi_identifiers": ["locker", "side"]}, dataset="records")
    release = stages.request(spec, institution.workspace)
    stages.ingest(release)
    stages.check(release, "quality")
    stages.build(release)
    result = stages.check(release, "identifiers")
    assert result.verdict == "fail" and "locker (an identifier" in result.summary and "side (an" in result.summary


def test_the_stewards_own_mapping_is_not_flagged(institution, define):
    sources = define()
    sources[0]["columns"] = {"gender": "locker"}
    institution.set_policy(datasets={"records": {"sources": sources}})
    found = {}
    for name, given, keys in [("stewards", None, {"dataset": "records"}), ("own", sources, {})]:
        release = stages.request(institution.spec(given, RECORDS, name=name, **keys), institution.workspace)
        stages.ingest(release)
        found[name] = redefinitions(release.context())
    assert found["own"] and not found["stewards"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"dataset": "recods"}, "did you mean"),
        ({"sources": [{"format": "table", "path": "a.csv"}]}, "a spec cannot change it"),
        ({"term_order": ["a"]}, "a spec cannot change it"),
        ({"measures": {"x": {"sql": "1"}}}, "only the policy"),
        ({"measures": {"Done": {"graduated_within": 2}}}, "the dataset defines this measure"),
        ({"measures": {"sex": {"first": "campus"}}}, "gives this name a meaning"),
        ({"measures": {"passed": {"first": "campus"}}}, "gives this name a meaning"),
        ({"measures": {"x": {"first": "gpa", "last": "gpa"}}}, "exactly one of"),
        ({"requester": "dee"}, "dee may not ask for records"),
        ({"requester": "dee", "dataset": None, "sources": {"format": "table", "path": "stu*.csv"}}, "belong to"),
    ],
)
def test_a_spec_cannot_remap_a_dataset_or_reach_one_that_is_closed_to_it(institution, define, keys, message):
    define(requesters=["ana"])
    keys = {"dataset": "records", "sources": None} | keys
    with pytest.raises(BadInput, match=f"(?i){message}"):
        stages.request(institution.spec(release=RECORDS, **keys), institution.workspace)


def test_the_policy_can_require_datasets(institution, define):
    sources = define(policy={"require_datasets": True})
    with pytest.raises(BadInput, match="requires a dataset"):
        stages.request(institution.spec(sources, RECORDS), institution.workspace)


def test_the_list_of_datasets_has_types_roles_and_coverage_and_no_values(institution, define):
    define(requesters=["ana"], columns={"campus": {"label": "Home campus"}})
    assert datasets_for("dee", institution.workspace) == []
    (dataset,) = datasets_for("Ana", institution.workspace)
    students, terms, _ = dataset.tables
    found = {column.name: (column.label, column.type, column.role, column.filled) for column in students.columns}
    assert found["campus"] == ("Home campus", "text", None, 1)
    assert found["gender"] == ("gender", "text", "protected", 1)
    assert found["start"] == ("start", "number", "outcome", 1)
    assert found["done"] == ("done", "yes or no", "outcome", 1)
    assert terms.terms == ("2020-4 Fall", "2021-2 Spring")
    shown = cli("datasets").stdout
    assert "Home campus" in shown and "S0000" not in shown and "South" not in shown
    (institution.folder / "degrees.csv").unlink()
    assert cli("datasets").exit_code == 2


def test_a_spec_cannot_escape_a_datasets_roles_by_naming_its_files(institution, define):
    sources = define(columns={"locker": {"role": "protected"}})
    with pytest.raises(BadInput, match="write `dataset: records`"):
        stages.request(institution.spec(sources, RECORDS), institution.workspace)

import numpy as np
import pandas as pd
import pytest

from campusgate.errors import BadInput
from campusgate.synthesis.evaluation.distances import broken_rules, discriminate, load_distance
from campusgate.synthesis.evaluation.outcomes import persistence
from campusgate.synthesis.explanation import what_if
from campusgate.synthesis.logistic.training import PLAIN_SCALES, Gradients
from campusgate.synthesis.pathways import encode
from campusgate.synthesis.scenario import Scenario
from campusgate.synthesis.synthesiser import Synthesiser
from tests.synthesis.college import fitted, histories, options

both = pytest.mark.parametrize("model", ["logistic", "tables"])


def sides(model):
    synthesiser = fitted(model)
    return synthesiser.transform(histories()), encode(synthesiser.sample(3000), synthesiser.schema_)


def test_the_default_model_is_hard_to_tell_from_real_students():
    real, invented = sides("logistic")
    invented = invented.cut_like(real, np.random.default_rng(0))
    assert discriminate(real, invented, 0)[0].value < 0.6
    assert load_distance(real, invented) < 0.03
    assert all(share < 0.02 for share, _ in broken_rules(invented).values())


@both
def test_late_entrants_do_not_count_as_having_left(model):
    real, invented = sides(model)
    truth = persistence(real)[-1].value
    assert real.enrolled[:, -1].mean() < truth - 0.03
    assert invented.enrolled[:, -1].mean() == pytest.approx(truth, abs=0.03)


@both
def test_students_return_after_a_term_away_but_never_after_leaving(model):
    _, invented = sides(model)
    assert (~invented.enrolled[:, 1] & invented.enrolled[:, 2]).any()
    terms = fitted(model).sample(3000).student_terms
    ended = terms[terms["status"] != "enrolled"].groupby("student_id")["term"].min()
    assert len(ended)
    assert (terms.groupby("student_id")["term"].max()[ended.index] == ended).all()


def test_readiness_follows_its_rule_in_the_papers_model():
    invented = fitted("tables").sample(1000)
    taken = invented.enrollments.query("term == 1 and grade not in ['F', 'W']")
    passed = taken["student_id"][taken["course"].str.startswith("MAT")]
    assert set(invented.student_terms.query("term == 2").merge(passed)["ready_math"]) == {"1"}


@both
def test_a_saved_model_samples_the_same_students(model):
    loaded = Synthesiser.from_json(fitted(model).to_json(), random_state=0)
    pd.testing.assert_frame_equal(loaded.sample(200).enrollments, fitted(model).sample(200).enrollments)


@pytest.mark.parametrize(
    ("model", "parent"), [("logistic", "lowest grade in its prerequisites"), ("tables", "prerequisites of ENG102")]
)
def test_a_courses_strongest_parent_is_its_prerequisite(model, parent):
    assert fitted(model).model_.parents("ENG102").index[0].startswith(parent)
    with pytest.raises(BadInput, match="no variable"):
        fitted(model).model_.parents("ENG999")


@both
def test_each_kind_of_what_if_reaches_the_sample(model):
    scenario = Scenario({"gender": "F"}, {("grade in MAT101", "F"): 0}, [("PSY101", "HIS101")])
    invented = fitted(model).sample(1500, scenario)
    taken = invented.enrollments
    assert set(invented.students["gender"]) == {"F"}
    assert "F" not in set(taken.query("course == 'MAT101'")["grade"])
    assert set(taken.query("course == 'PSY101'")["term"]) == {2, 3}
    found = what_if(fitted(model), Scenario(odds={("enrols", "no"): 5}), 1500)
    assert found.loc["Enrolled in term 2", "what if"] < found.loc["Enrolled in term 2", "as fitted"] - 0.1


def test_the_intervals_of_a_what_if_are_as_wide_as_chance():
    runs = pd.concat(what_if(fitted("logistic"), Scenario(odds={("enrols", "no"): 1}), 200, seed) for seed in range(12))
    standardised = runs["change"] / (runs["high"] - runs["change"]) * 1.96
    assert 0.7 < standardised.std() < 1.3
    assert ((runs["low"] < 0) & (runs["high"] > 0)).mean() > 0.85


def test_pgmpy_answers_a_query_as_the_sampler_does():
    from pgmpy.inference import VariableElimination

    network = fitted("tables").model_.to_pgmpy()
    assert network.check_model()
    chance = VariableElimination(network).query(["ENG101 (term 1)"], show_progress=False).values[1]
    taken = fitted("tables").sample(4000).enrollments.query("term == 1 and course == 'ENG101'")
    assert len(taken) / 4000 == pytest.approx(chance, abs=0.03)


def test_the_kernels_gradient_agrees_with_autograd():
    """With one type and one course a term there is nothing to draw, so the two must agree exactly."""
    import torch

    synthesiser = Synthesiser(options=options(terms=3))
    real = encode(synthesiser.fit_schema(histories()), synthesiser.schema_)[:12]
    real.courses[:, :, 1:] = real.grades[:, :, 1:] = -1
    scales = dict.fromkeys(PLAIN_SCALES, 1.0)
    gradients = Gradients(real, 1, scales)
    design = gradients.design
    start = np.random.default_rng(0).normal(0, 0.2, len(gradients.scales)).astype(np.float32)
    weights, likelihood = torch.tensor(start, requires_grad=True), 0
    for variable, feature, features, pick, picks, state in design.choices:
        width, type_row, _, places_row, shared_row, shared = design.variables[variable]
        rows = [*design.feature_rows[feature : feature + features], *(r for r in (type_row, places_row) if r >= 0)]
        values = np.append(design.feature_values[feature : feature + features], np.ones(len(rows) - features))
        logits = torch.tensor(values).float() @ weights[design.rows["start"][rows, None] + np.arange(width)]
        for at, states in enumerate(design.states[state : state + shared * width].reshape(shared, width)):
            logits = logits + weights[design.rows["start"][shared_row + at] + states.astype(int)]
        likelihood += logits.log_softmax(0)[int(design.picks[pick])] if picks else 0
    likelihood.backward()
    assert gradients.sum(start, np.arange(12), np.arange(2))[0] == pytest.approx(weights.grad, abs=1e-3)

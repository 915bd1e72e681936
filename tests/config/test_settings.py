import pytest

from campusgate.config import load_policy, load_spec
from campusgate.errors import BadInput

SPEC = """
name: study
purpose: A study
recipient: lab
sources:
  - {format: oulad, path: exports/oulad}
release:
  kind: features
  target: passed
"""


def spec_from(tmp_path, text):
    (tmp_path / "spec.yml").write_text(text)
    return load_spec(tmp_path / "spec.yml")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SPEC.replace("purpose", "purpos"), "unknown key 'purpos'; did you mean 'purpose'?"),
        (SPEC + "  metod: none", "release: unknown key 'metod'; did you mean 'method'?"),
        (SPEC + "  method: certifed", "release.method: 'certifed' is not known; did you mean 'certified'?"),
        (SPEC.replace("features", "feature"), "release: 'feature' is not known; did you mean 'features'?"),
        (SPEC.replace("  target: passed", ""), "release.target: required"),
        (SPEC.replace("path", "paht"), "sources[0]: unknown key 'paht'; did you mean 'path'?"),
        (SPEC + "  weeks: four", "release.weeks: should be a valid integer"),
        (SPEC + "  where: {term: {form: 1}}", "release.where.term: unknown key 'form'; did you mean 'from'?"),
        (SPEC + "name: other", "'name' is given twice"),
        (SPEC.replace("name: study", "name: ../up"), "name: use up to 64 letters"),
        ("- a list", "write this as `key: value` pairs"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_mistake_is_one_line_with_file_key_and_fix(tmp_path, text, expected):
    with pytest.raises(BadInput) as raised:
        spec_from(tmp_path, text)
    assert str(raised.value).startswith(str(tmp_path / "spec.yml"))
    assert expected in str(raised.value)
    assert "\n" not in str(raised.value)


def test_paths_count_from_the_file_and_codes_stay_text(tmp_path):
    spec = spec_from(tmp_path, SPEC + "  where: {zip: [01010], country: NO, term: {from: 20141}}")
    assert spec.sources[0].path == tmp_path / "exports" / "oulad"
    assert spec.release.where["zip"] == ["01010"]
    assert spec.release.where["country"] == ["NO"]
    assert spec.release.where["term"].start == "20141"


@pytest.mark.parametrize(
    ("addition", "expected"),
    [
        ("limits: {k: 5}", "limits.k: looser"),
        ("limits: {inference_advantage: 0.2}", "limits.inference_advantage: looser"),
        ("limits: {approvals: 1}", "limits.approvals: looser"),
        ("  protect: passed", "is protected"),
    ],
)
def test_a_spec_cannot_loosen_the_policy(tmp_path, institution, addition, expected):
    with pytest.raises(BadInput, match=expected):
        spec_from(tmp_path, SPEC + addition).check_against(load_policy(institution.workspace), tmp_path)


def test_only_the_policys_outcomes_can_be_targets(tmp_path, institution):
    spec = spec_from(tmp_path, SPEC.replace("passed", "race"))
    with pytest.raises(BadInput, match="not one of the policy's `outcomes`"):
        spec.check_against(load_policy(institution.workspace), tmp_path)


def test_limits_go_from_policy_to_recipient_to_spec(tmp_path, institution):
    institution.set_policy(limits={"k": 20, "approvals": 3}, recipients={"lab": {"limits": {"k": 5}}})
    limits = spec_from(tmp_path, SPEC + "limits: {utility_kept: 0.95}").limits_under(load_policy(institution.workspace))
    assert (limits.k, limits.approvals, limits.utility_kept, limits.inference_advantage) == (5, 3, 0.95, 0.1)


def test_one_key_cannot_be_two_reviewers(institution):
    key = {"public_key": "A" * 42 + "E="}
    institution.set_policy(reviewers={"ben": key, "cai": {"public_key": "A" * 42 + "F="}})
    with pytest.raises(BadInput, match="ben and cai share"):
        load_policy(institution.workspace)

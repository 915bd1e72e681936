"""Whatever is typed into a spec, it loads or gets one line that names the file."""

import copy

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from campusgate.config import Limits, Policy, load_spec
from campusgate.errors import BadInput

SPEC = {
    "name": "study",
    "purpose": "A study",
    "recipient": "lab",
    "limits": {"k": 12},
    "sources": [{"format": "table", "table": "students", "path": "s.csv", "columns": {"student_id": "ID"}}],
    "release": {"kind": "features", "target": [{"column": "passed"}], "where": {"term": {"from": 1}}, "weeks": 4},
}
SEEDED = settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
scalars = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.sampled_from(["~x/y", "\0"])
)
anything = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(scalars, inner, max_size=2)
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@SEEDED
@given(st.integers(0, len(list(places(SPEC))) - 1), anything)
def test_any_value_anywhere_loads_or_gets_one_line(tmp_path, place, value):
    spec, path = copy.deepcopy(SPEC), tmp_path / "spec.yml"
    holder, key = list(places(spec))[place]
    holder[key] = value
    path.write_text(yaml.safe_dump(spec, sort_keys=False))
    try:
        assert load_spec(path).release.kind == "features"
    except BadInput as error:
        assert str(error).startswith(str(path))
        assert "\n" not in str(error)


@SEEDED
@given(st.integers(1, 20), st.floats(0, 0.2), st.integers(1, 3), st.floats(0.8, 1))
def test_a_spec_that_is_accepted_is_never_looser_than_the_policy(tmp_path, k, advantage, approvals, utility):
    limits = {"k": k, "inference_advantage": advantage, "approvals": approvals, "utility_kept": utility}
    (tmp_path / "spec.yml").write_text(yaml.safe_dump(SPEC | {"limits": limits}))
    spec, tight = load_spec(tmp_path / "spec.yml"), k >= 10 and advantage <= 0.1 and approvals >= 2 and utility >= 0.9
    try:
        spec.check_against(Policy(), tmp_path)
    except BadInput:
        assert not tight
    else:
        assert tight
        assert spec.limits_under(Policy()) == Limits(**limits)

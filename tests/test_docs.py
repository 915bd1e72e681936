"""The manual's examples run, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.institution import cli, cli_json

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)


def test_the_tutorial_ends_in_a_delivery(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    set_up, look, run, publish, audit = examples("tutorial.md", "sh")
    policy, spec = examples("tutorial.md", "yaml")
    printed = shell(set_up).stdout
    monkeypatch.setenv("CAMPUSGATE_HOME", str(tmp_path / "workspace"))
    monkeypatch.setenv("CAMPUSGATE_POLICY", str(tmp_path / "policy.yml"))
    for key in re.findall(r'public_key: ("\S+")', printed):
        policy = policy.replace('"..."', key, 1)
    Path("policy.yml").write_text(policy)
    assert "below" in shell(look).stdout
    Path("engagement.yml").write_text(spec)
    assert "blocked" in shell(run).stdout
    Path("engagement.yml").write_text(spec.replace("method: none", "method: certified"))
    release = cli_json("run", "engagement.yml")[1]["release"]
    done = shell(publish.replace(" ID", f" {release}") + audit)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "outbox" / "lab" / release / "features.parquet").exists()
    for page in ("features.md", "commands.md"):
        for example in examples(page, "python"):
            exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_schemas_accept_the_examples_and_catch_a_typo():
    spec, policy = (json.loads(cli("schema", of).stdout) for of in ("spec", "policy"))
    jsonschema.validate(yaml.safe_load((ROOT / "include" / "policy.yml").read_text()), policy)
    for path in (ROOT / "include" / "releases").glob("*.yml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), spec)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"limits": {"kay": 10}}, policy)

"""The wheel works with no checkout behind it. Its dependencies are borrowed from the tests' own environment."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from campusgate.workspace import Workspace
from scripts.fixed_secret import fix_secret

pytestmark = pytest.mark.live
ROOT = Path(__file__).parents[2]
AIRFLOW_FINDS = """
import json, runpy, campusgate
from airflow.plugins_manager import get_plugin_info
from airflow.providers_manager import ProvidersManager
print(json.dumps({
    "package": campusgate.__file__,
    "plugins": [plugin["name"] for plugin in get_plugin_info()],
    "providers": list(ProvidersManager().providers),
    "dags": list(runpy.run_path("dags/releases.py")),
}))
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    wheels, target = tmp_path_factory.mktemp("wheels"), tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", wheels, ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--no-index", "--target", target, *wheels.iterdir()], check=True)
    return target


def files_in(package):
    return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}


def test_the_wheel_has_every_file_of_the_package(installed):
    assert files_in(installed / "campusgate") == files_in(ROOT / "plugins" / "campusgate")


def test_the_installed_package_delivers_a_release_and_airflow_finds_it(installed, tmp_path):
    policy = tmp_path / "include" / "policy.yml"
    settings = {"PYTHONPATH": installed, "CAMPUSGATE_POLICY": policy, "AIRFLOW_HOME": tmp_path / "airflow"}

    def run(*words):
        return subprocess.check_output([sys.executable, *words], cwd=tmp_path, env=os.environ | settings, text=True)

    def campusgate(*words):
        return run(installed / "bin" / "campusgate", *words)

    campusgate("init", ".")
    fix_secret(Workspace())
    campusgate("sample", "exports", "--students", "2000")
    keys = {name: json.loads(campusgate("keygen", f"{name}.key", "--json"))["public_key"] for name in ("ben", "cai")}
    reviewers = {name: {"public_key": key} for name, key in keys.items()}
    policy.write_text(yaml.safe_dump(yaml.safe_load(policy.read_text()) | {"reviewers": reviewers}))
    release = json.loads(campusgate("run", "include/releases/engagement.yml", "--json"))["release"]
    for name in keys:
        campusgate("approve", release, "--key", f"{name}.key", "--reason", "Reviewed")
    campusgate("publish", release)
    assert (tmp_path / "outbox" / "lab" / release / "features.parquet").exists()

    found = json.loads(run("-c", AIRFLOW_FINDS).splitlines()[-1])
    assert Path(found["package"]).is_relative_to(installed)
    assert found["plugins"].count("campusgate") == 1
    assert "campusgate" in found["providers"]
    assert "release_engagement" in found["dags"]

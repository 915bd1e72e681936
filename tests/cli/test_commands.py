import stat
import subprocess
import sys
from pathlib import Path

from tests.institution import cli, cli_json

ROOT = Path(__file__).parents[2]
FEATURES = {"kind": "features", "table": "students", "target": "passed"}


def test_from_spec_to_delivery(institution, roster):
    code, made = cli_json("run", institution.spec(institution.sources(students=roster), FEATURES))
    assert (code, made["state"]) == (0, "awaiting_approval")
    assert {"release", "candidate", "crosswalk", "report", "gates"} <= made.keys()
    assert {"name", "verdict", "value", "low", "high", "limit"} <= made["gates"][0].keys()
    release = made["release"]
    assert cli("publish", release).exit_code == 1
    for name in ("ben", "cai"):
        assert cli("approve", release, "--key", institution.folder / f"{name}.key", "--reason", "Fine").exit_code == 0
    assert cli_json("publish", release)[1]["state"] == "published"
    assert [found["state"] for found in cli_json("list")[1]["releases"]] == ["published"]
    assert "ben voted to approve" in cli("show", release).stdout
    assert cli_json("verify")[1]["valid"]


def test_a_blocked_release_exits_with_one(institution, roster):
    leaky = roster.assign(club=roster["gender"])
    code, made = cli_json("run", institution.spec(institution.sources(students=leaky), FEATURES | {"method": "none"}))
    assert (code, made["state"]) == (1, "blocked")


def test_bad_input_exits_with_two_and_one_line(institution):
    sources = [{"format": "table", "table": "students", "path": "absent.csv"}]
    for arguments in (["run", "absent.yml"], ["show", "nothing"], ["run", institution.spec(sources, FEATURES)]):
        code, printed = cli_json(*arguments)
        assert code == 2
        assert "\n" not in printed["error"]


def test_init_makes_a_private_workspace_with_a_valid_policy(tmp_path):
    from campusgate.config import load_policy
    from campusgate.workspace import Workspace

    assert cli("init").exit_code == 0
    assert stat.S_IMODE((tmp_path / "home").stat().st_mode) == 0o700
    assert load_policy(Workspace()).limits.k == 10


def test_init_writes_the_repositorys_own_project_and_keeps_edits(tmp_path):
    project = tmp_path / "project"
    written = [Path(path).relative_to(project) for path in cli_json("init", project)[1]["written"]]
    assert {"dags/releases.py", "include/policy.yml", "include/releases/engagement.yml"} <= set(map(str, written))
    assert [path for path in written if (project / path).read_bytes() != (ROOT / path).read_bytes()] == []
    (project / "include" / "policy.yml").write_text("protect: [race]")
    assert cli_json("init", project)[1]["written"] == []
    assert (project / "include" / "policy.yml").read_text() == "protect: [race]"


def test_a_release_that_nobody_could_approve_says_so(institution, roster, monkeypatch, tmp_path):
    spec = institution.spec(institution.sources(students=roster), FEATURES)
    assert "campusgate approve" in cli("run", spec).stdout
    (tmp_path / "empty.yml").touch()
    monkeypatch.setenv("CAMPUSGATE_POLICY", str(tmp_path / "empty.yml"))
    last = cli("run", spec).stdout.splitlines()[-1]
    assert "cannot leave" in last and "destination" in last and "2 `reviewers`" in last


def test_a_report_never_replaces_the_file_that_it_is_about(roster, tmp_path):
    file = tmp_path / "roster.csv"
    roster.to_csv(file, index=False)
    assert cli("infer", file, "--protect", "gender", "--report", file).exit_code == 2
    assert file.read_text().startswith("student_id")


def test_keygen_never_overwrites_a_key(tmp_path):
    assert cli("keygen", tmp_path / "ben.key").exit_code == 0
    assert stat.S_IMODE((tmp_path / "ben.key").stat().st_mode) == 0o600
    assert cli("keygen", tmp_path / "ben.key").exit_code == 2


def test_listing_imports_nothing_slow():
    assert cli("init").exit_code == 0
    script = "import sys; from campusgate.cli import app; app(['list'], standalone_mode=False); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"sqlalchemy", "numpy", "duckdb", "cryptography", "airflow"}

"""Runs the real DAGs on the sample university, in demo/, as an institution would."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from campusgate.workspace import Workspace
from scripts.fixed_secret import fix_secret
from scripts.local_airflow import REVIEWERS, ROOT, environment

DEMO = ROOT / "demo"
ENVIRONMENT = environment(DEMO, port=8080)  # No server is started.


def campusgate(*arguments: str) -> None:
    print(f"$ campusgate {' '.join(arguments)}", flush=True)
    subprocess.run(["campusgate", *arguments], env=ENVIRONMENT, cwd=DEMO, check=True)


def ask(*arguments: str) -> dict:
    done = subprocess.run(["campusgate", *arguments, "--json"], env=ENVIRONMENT, cwd=DEMO, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def airflow(*arguments: str) -> subprocess.Popen:
    with (DEMO / "airflow.log").open("a") as log:
        return subprocess.Popen(["airflow", *arguments], env=ENVIRONMENT, stdout=log, stderr=log)


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def set_up() -> None:
    heading(f"Setting up an invented university, two demo reviewers and Airflow in {DEMO}")
    shutil.rmtree(DEMO, ignore_errors=True)
    for folder in ("dags", "include"):
        shutil.copytree(ROOT / folder, DEMO / folder)
    fix_secret(Workspace(ENVIRONMENT["CAMPUSGATE_HOME"]))
    migration = airflow("db", "migrate")
    campusgate("sample", "exports")
    path = Path(ENVIRONMENT["CAMPUSGATE_POLICY"])
    reviewers = {name: {"public_key": ask("keygen", f"{name}.key")["public_key"]} for name in REVIEWERS}
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"reviewers": reviewers}))
    if migration.wait():
        sys.exit(f"Airflow could not make its database. See {DEMO / 'airflow.log'}")


def releases_named(name: str) -> list[dict]:
    return [release for release in ask("list")["releases"] if release["release"].startswith(f"{name}-")]


def ends_within(process: subprocess.Popen, seconds: float) -> bool:
    try:
        process.wait(timeout=seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def run_dag(name: str, expected: str) -> dict:
    """Run a spec's DAG to its end, approving the release if it gets that far."""
    # Each look at the queue takes a core from the gates, and a blocked release needs no votes.
    seconds_between_looks = 2 if expected == "published" else 60
    dag = airflow("dags", "test", f"release_{name}")
    try:
        while not ends_within(dag, seconds_between_looks):
            for release in releases_named(name):
                if release["state"] == "awaiting_approval":
                    approve(release["release"])
    finally:
        dag.terminate()
    made = releases_named(name)
    if [release["state"] for release in made] != [expected]:
        sys.exit(f"{name} should have ended {expected}. See {DEMO / 'airflow.log'}")
    campusgate("show", made[0]["release"])
    return ask("show", made[0]["release"])


def approve(release: str) -> None:
    for reviewer in REVIEWERS:
        ask("approve", release, "--key", f"{reviewer}.key", "--reason", "Approved in the demo")
        print(f"{reviewer} signed an approval of {release}", flush=True)


def main() -> None:
    set_up()
    heading("The raw features: the DAG stops at the gates")
    releases = [run_dag("engagement_raw", "blocked")]
    heading("The censored features: the DAG waits for two approvals, then publishes")
    releases.append(run_dag("engagement", "published"))
    for spec in sorted((DEMO / "include" / "releases").glob("*.yml")):
        if not spec.stem.startswith("engagement"):
            heading(spec.read_text().splitlines()[0].lstrip("# "))
            releases.append(run_dag(spec.stem, "published"))
    heading("The ledger")
    campusgate("verify")
    heading("Where things are")
    for release in releases:
        print(f"{release['name']} ({release['state']})\n  report  {release['report']}")
        if release["delivered_to"]:
            print(f"  files   {release['delivered_to']}")


if __name__ == "__main__":
    main()

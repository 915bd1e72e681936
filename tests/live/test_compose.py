"""The compose file, as far as it can be checked without a container engine."""

import json
import os
import shutil
import subprocess
import sys

import psycopg
import pytest

from scripts.local_airflow import ROOT
from tests.live.postgres import program

pytestmark = pytest.mark.live


@pytest.fixture
def generated():
    lines = subprocess.check_output([sys.executable, ROOT / "scripts" / "new_secrets.py"], text=True).split()
    return dict(line.split("=", 1) for line in lines)


def config(variables):
    built_in = (
        shutil.which("docker") and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    compose = ["docker", "compose"] if built_in else ["docker-compose"]
    command = [*compose, "--env-file", os.devnull, "config", "--format", "json"]
    settings = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | variables
    return subprocess.run(command, cwd=ROOT, env=settings, capture_output=True, text=True)


def test_compose_accepts_the_file(generated):
    done = config(generated)
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    assert set(services) > {"postgres", "redis", "api-server", "scheduler", "dag-processor", "triggerer", "worker"}
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["prepare"]
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1"]
    assert [name for name, service in services.items() if "build" in service] == ["prepare"]
    assert "container_name" not in services["worker"]


def test_the_index_of_pytorch_is_the_builders_to_name(generated):
    for index in ("", "https://mirror.example.edu/cpu"):
        build = json.loads(config(generated | {"TORCH_INDEX_URL": index}).stdout)["services"]["prepare"]["build"]
        assert build["args"] == {"TORCH_INDEX_URL": index}


def test_no_secret_has_a_default(generated):
    for missing in generated:
        done = config({name: value for name, value in generated.items() if name != missing})
        assert done.returncode != 0
        assert missing in done.stderr


def test_airflows_account_cannot_open_the_ledger(postgres, generated):
    script = ["--set", "ON_ERROR_STOP=1", "--file", ROOT / "docker" / "databases.sql"]
    subprocess.run([program("psql"), *script, postgres.url("postgres", "postgresql")], env=generated, check=True)
    login = {"host": postgres.host, "port": postgres.port, "user": "airflow"}
    psycopg.connect(dbname="airflow", password=generated["AIRFLOW_DB_PASSWORD"], **login).close()
    with pytest.raises(psycopg.OperationalError, match="permission denied"):
        psycopg.connect(dbname="ledger", password=generated["AIRFLOW_DB_PASSWORD"], **login)

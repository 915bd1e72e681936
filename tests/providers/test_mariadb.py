"""A query through Airflow's MySQL hook, on a MariaDB server with TLS."""

import json
import os
import pwd
import shutil
import subprocess

import pytest

from campusgate.config import Source
from campusgate.config.source import SourceRules
from campusgate.errors import Unavailable
from campusgate.sources.ingest import ingest
from scripts.servers import LOOPBACK, free_port, is_listening, wait_for

pytestmark = pytest.mark.providers

SETUP = """CREATE DATABASE sis;
CREATE TABLE sis.people AS SELECT '007' AS student_id;
CREATE USER reader@'%' IDENTIFIED BY 'secret' REQUIRE SSL;
GRANT SELECT ON sis.* TO reader@'%';
"""
QUERY = """SELECT student_id, variable_value AS programme FROM people, information_schema.session_status
WHERE variable_name = 'SSL_VERSION'"""


def certify(folder, name):
    subject = ["-subj", f"/CN={LOOPBACK}", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
    files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files], check=True)


@pytest.fixture
def mariadb_port(tmp_path):
    assert shutil.which("mariadbd"), "Install MariaDB's server, and put mariadbd on the PATH"
    certify(tmp_path, "server")
    certify(tmp_path, "stranger")
    (tmp_path / "setup.sql").write_text(SETUP)
    port = free_port()
    common = ["--no-defaults", f"--datadir={tmp_path / 'data'}", f"--user={pwd.getpwuid(os.geteuid()).pw_name}"]
    subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], check=True)
    options = [f"--bind-address={LOOPBACK}", f"--port={port}", "--socket=socket", "--skip-name-resolve"]
    options += [f"--ssl-cert={tmp_path / 'server.pem'}", f"--ssl-key={tmp_path / 'server.key'}"]
    with subprocess.Popen(["mariadbd", *common, *options, f"--init-file={tmp_path / 'setup.sql'}"]) as server:
        try:
            wait_for(lambda: is_listening(port), "MariaDB", seconds=120)
            yield port
        finally:
            server.kill()


def test_a_connections_tls_settings_reach_the_server(institution, monkeypatch, tmp_path, mariadb_port):
    from campusgate.airflow.warehouses import database_route

    def load(authority):
        extra = {"ssl": {"ca": str(tmp_path / authority)}, "ssl_mode": "VERIFY_IDENTITY"}
        login = {"conn_type": "mysql", "host": LOOPBACK, "login": "reader", "password": "secret", "schema": "sis"}
        monkeypatch.setenv("AIRFLOW_CONN_SIS", json.dumps(login | {"extra": extra}))
        rules = SourceRules(connections={"sis": {"host": LOOPBACK, "port": mariadb_port}})
        source = Source(format="sql", connection="sis", table="students", query=QUERY)
        return ingest([source], institution.workspace, rules, url_of=database_route)

    with load("server.pem").connect() as connection:
        assert connection.execute("SELECT student_id, programme[:3] FROM students").fetchall() == [("007", "TLS")]
    with pytest.raises(Unavailable, match="could not be opened"):
        load("stranger.pem")

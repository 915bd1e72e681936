"""A throwaway PostgreSQL on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from scripts.servers import LOOPBACK, Server, free_port


class Postgres:
    host, user = LOOPBACK, "tester"

    def __init__(self):
        self.port, self.password = free_port(), secrets.token_hex(16)

    def url(self, database, driver="postgresql+psycopg"):
        return f"{driver}://{self.user}:{self.password}@{self.host}:{self.port}/{database}"

    def connect(self, database="postgres"):
        return psycopg.connect(self.url(database, "postgresql"), autocommit=True)

    def create_database(self):
        name = f"test_{secrets.token_hex(6)}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return name

    def is_ready(self):
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True


def program(name):
    """Debian keeps the server's programs off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True), shutil.which(name)]
    assert found[0], f"The live tests need PostgreSQL's {name}"
    return found[0]


@contextmanager
def running_postgres():
    postgres = Postgres()
    # PostgreSQL refuses to run as root, and no other account may enter pytest's folders.
    account = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="campusgate-postgres-") as name:
        folder = Path(name)
        (folder / "password").write_text(postgres.password)
        if account:
            for path in (folder, folder / "password"):
                shutil.chown(path, **account)
        create = ["-D", "data", "-U", postgres.user, "--pwfile=password", "--auth=password", "-E", "UTF8", "--no-sync"]
        subprocess.run(
            [program("initdb"), *create, "--locale=C"], cwd=folder, check=True, capture_output=True, **account
        )
        serve = ["-D", "data", "-h", LOOPBACK, "-p", postgres.port, "-k", "", "-F", "-N", 200]
        with Server([program("postgres"), *serve], folder / "log", signal.SIGQUIT, cwd=folder, **account) as server:
            server.wait_until(postgres.is_ready)
            yield postgres

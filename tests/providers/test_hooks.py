"""What the real providers' hooks ask of their drivers. Each driver is stopped before it can contact anything."""

import json
import socket
from functools import partial

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from campusgate.errors import Unavailable
from campusgate.sources.databases import reading
from tests.connections import route_of

pytestmark = pytest.mark.providers

LOGIN = {"login": "reader", "password": "p@ss/word"}
SNOWFLAKE = {"host": "campus.eu-west-1.snowflakecomputing.com", "database": "SIS"}
ACCOUNT = {"account": "campus", "region": "eu-west-1", "database": "SIS", "warehouse": "SMALL"}
BIGQUERY = {"host": "bigquery.googleapis.com", "database": "campus-data"}


class Stopped(Exception):
    """Raised in place of a driver's first contact. Its message must reach nobody."""


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*arguments, **options):
        pytest.fail("A client tried to reach the network, or to find default credentials")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr("google.auth.default", refuse)


@pytest.fixture
def route(monkeypatch):
    return partial(route_of, monkeypatch)


@pytest.fixture
def first_call(monkeypatch):
    """The keyword arguments with which opening a route calls the function of this name."""

    def call(function, route):
        calls = []

        def stop(*arguments, **options):
            calls.append(options)
            raise Stopped(LOGIN["password"])

        monkeypatch.setattr(function, stop)
        with pytest.raises(Unavailable, match=r"could not be opened \(Stopped\)") as failure, reading("sis", route):
            pass
        assert LOGIN["password"] not in str(failure.value)
        return calls[0]

    return call


def driver_of(route):
    return route.engine(route.port).url.drivername


def test_snowflake(route, first_call):
    from snowflake.connector.util_text import construct_hostname

    found = route(SNOWFLAKE, "snowflake", ACCOUNT, host="other.invalid", schema="SATURN", **LOGIN)
    asked = first_call("snowflake.connector.connect", found)
    assert driver_of(found) == "snowflake"
    assert asked.items() >= (ACCOUNT | {"user": "reader", "password": "p@ss/word", "schema": "SATURN"}).items()
    assert "host" not in asked and construct_hostname(asked["region"], asked["account"]) == SNOWFLAKE["host"]


def test_a_key_that_cannot_be_read_is_no_crash(route, monkeypatch, tmp_path):
    monkeypatch.setattr("snowflake.connector.connect", pytest.fail)
    found = route(SNOWFLAKE, "snowflake", ACCOUNT | {"private_key_file": str(tmp_path / "missing")}, login="reader")
    with pytest.raises(Unavailable, match=r"\(ValueError\).*key"), reading("sis", found):
        pass


@pytest.mark.parametrize(("pin", "port"), [({}, "1433"), ({"port": 1444}, "1444")])
def test_sql_server(route, first_call, pin, port):
    found = route({"host": "db.invalid"} | pin, "mssql", {"encryption": "require"}, host="db.invalid", schema="SIS")
    asked = first_call("pymssql.connect", found)
    assert driver_of(found) == "mssql+pymssql"
    assert asked.items() >= {"server": "db.invalid", "port": port, "database": "SIS", "encryption": "require"}.items()


@pytest.mark.parametrize(
    ("extra", "schema", "named"),
    [({"service_name": "PROD"}, "SATURN", "SERVICE_NAME"), ({}, "PROD", "SERVICE_NAME"), ({"sid": "PROD"}, "", "SID")],
)
def test_oracle(route, first_call, extra, schema, named):
    pin = {"host": "db.invalid", "port": 1522, "database": "PROD"}
    found = route(pin, "oracle", extra, host="db.invalid", schema=schema, **LOGIN)
    asked = first_call("oracledb.connect", found)
    assert driver_of(found) == "oracle+oracledb"
    assert f"(HOST=db.invalid)(PORT=1522))(CONNECT_DATA=({named}=PROD))" in asked["dsn"]


def test_bigquery_uses_the_pinned_project_and_not_the_keys(route, first_call):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "other", "client_email": "reader@other.invalid"}
    account |= {"private_key": key.decode(), "token_uri": "https://login.invalid"}
    as_the_form_stores_it = {"location": "EU", "priority": "INTERACTIVE", "use_legacy_sql": False, "num_retries": 5}
    extra = {"project": "campus-data", "keyfile_dict": json.dumps(account), "is_anonymous": False}
    found = route(BIGQUERY, "gcpbigquery", extra | as_the_form_stores_it)
    engine = found.engine(None)
    assert str(engine.url) == "bigquery://campus-data"
    assert engine.raw_connection()._client.project == "campus-data"
    first_call("google.cloud.bigquery.dbapi.Cursor.execute", found)  # So the doctor's word on the login is earned.

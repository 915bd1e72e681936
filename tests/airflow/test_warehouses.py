"""What an Airflow connection may say about a database. Nothing here contacts one."""

from functools import partial

import pytest

from campusgate.config.source import SourceRules
from campusgate.errors import BadInput
from campusgate.sources.routes import pinned_route
from tests.connections import route_of

HOST = {"host": "db.invalid"}
SNOWFLAKE = {"host": "campus.eu-west-1.snowflakecomputing.com", "database": "SIS"}
ACCOUNT = {"account": "campus", "region": "eu-west-1", "database": "SIS", "insecure_mode": False, "role": None}
BIGQUERY = {"host": "bigquery.googleapis.com", "database": "campus-data"}


@pytest.fixture
def route(monkeypatch):
    return partial(route_of, monkeypatch)


def test_each_kind_of_connection_is_pinned_by_what_names_its_place(route):
    assert route(SNOWFLAKE, "snowflake", ACCOUNT).backend == "snowflake"
    assert route(BIGQUERY, "gcpbigquery", {"project": "campus-data"}).backend == "bigquery"
    assert route(HOST | {"database": "PROD"}, "oracle", {"service_name": "PROD"}, schema="SATURN", **HOST).port is None
    assert route(HOST | {"port": 1444}, "mssql", {}, **HOST).port == 1444


@pytest.mark.parametrize(
    ("pin", "conn_type", "extra", "words"),
    [
        (SNOWFLAKE, "snowflake", ACCOUNT | {"account": "other"}, "another host"),
        (SNOWFLAKE, "snowflake", ACCOUNT | {"host": "other.invalid"}, "extra 'host'"),
        (SNOWFLAKE, "snowflake", ACCOUNT | {"authenticator": "https://other.invalid"}, "extra 'authenticator'"),
        (BIGQUERY, "gcpbigquery", {"project": "other"}, "another database"),
        ({"host": BIGQUERY["host"]}, "gcpbigquery", {"project": "other"}, "its BigQuery project"),
        (HOST, "postgres", {"hostaddr": "other.invalid"}, "extra 'hostaddr'"),
        (HOST, "mysql", {"unix_socket": "other"}, "extra 'unix_socket'"),
        (HOST, "mysql", {"client": "mysql-connector-python", "ssl": {"ca": "ca.pem"}}, "extra 'ssl'"),
        (HOST, "oracle", {"dsn": "other.invalid"}, "extra 'dsn'"),
        (HOST, "oracle", {"service_name": "a?https_proxy=other.invalid"}, "extra 'service_name'"),
        (HOST, "mssql", {"host": "other.invalid"}, "extra 'host'"),
        (HOST, "odbc", {}, "CAMPUSGATE_CONNECTION_SIS"),
    ],
)
def test_an_editor_cannot_lead_a_connection_elsewhere(route, pin, conn_type, extra, words):
    with pytest.raises(BadInput, match=words):
        route(pin, conn_type, extra, **HOST)


@pytest.mark.parametrize(
    ("pin", "url"),
    [
        (SNOWFLAKE, "snowflake://reader@campus.eu-west-1/SIS/PUBLIC"),
        (BIGQUERY, "bigquery://campus-data/sis"),
        (HOST | {"database": "PROD"}, "oracle+oracledb://reader@db.invalid?service_name=PROD"),
    ],
)
def test_a_url_meets_the_same_pin(pin, url):
    assert pinned_route("sis", SourceRules(connections={"sis": pin}), lambda _: url).database == pin["database"]

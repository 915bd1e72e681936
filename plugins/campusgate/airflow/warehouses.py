"""Opens a source's database with its provider's own hook, from a connection whose editor is not trusted.

A hook obeys extras that lead elsewhere, such as `hostaddr`, `dsn` and `proxy_host`. So each type of connection has a
list of the extras that cannot, and the hook is given the checked connection and never asks Airflow for it again.
"""

import copy
import json
import pkgutil
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa
from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from campusgate.errors import BadInput
from campusgate.sources.routes import BIGQUERY_HOST, SNOWFLAKE_DOMAIN, Route, variable_of


@dataclass(frozen=True)
class Provider:
    """How one type of Airflow connection is opened."""

    package: str  # after `apache-airflow-providers-`
    hook: str  # under `airflow.providers`
    scheme: str  # the SQLAlchemy dialect for the driver that the hook uses
    extras: str  # those that cannot lead to another server, separated by spaces
    default_port: int | None = None  # for a hook that has none of its own


MYSQL_HOOK = "mysql.hooks.mysql:MySqlHook"
MYSQL_CONNECTOR = Provider(
    "mysql", MYSQL_HOOK, "mysql+mysqlconnector", "client ssl_ca ssl_cert ssl_key ssl_verify_cert ssl_verify_identity"
)
BIGQUERY = Provider(
    "google", "google.cloud.hooks.bigquery:BigQueryHook", "bigquery", "project key_path keyfile_dict num_retries"
)
PROVIDERS = {
    "postgres": Provider(
        "postgres",
        "postgres.hooks.postgres:PostgresHook",
        "postgresql",
        "sslmode sslrootcert sslcert sslkey sslcrl connect_timeout application_name client_encoding keepalives_idle",
    ),
    "mysql": Provider("mysql", MYSQL_HOOK, "mysql+mysqldb", "client charset ssl ssl_mode"),
    "oracle": Provider(
        "oracle",
        "oracle.hooks.oracle:OracleHook",
        "oracle+oracledb",
        "service_name sid module thick_mode expire_time wallet_location wallet_password ssl_server_cert_dn "
        "ssl_server_dn_match",
    ),
    "mssql": Provider(
        "microsoft-mssql",
        "microsoft.mssql.hooks.mssql:MsSqlHook",
        "mssql+pymssql",
        "charset encryption tds_version login_timeout timeout appname read_only",
        default_port=1433,
    ),
    "snowflake": Provider(
        "snowflake",
        "snowflake.hooks.snowflake:SnowflakeHook",
        "snowflake",
        "account region database warehouse role authenticator private_key_file private_key_content",
    ),
    "gcpbigquery": BIGQUERY,
    "google_cloud_platform": BIGQUERY,
}
# These shape the results of a hook's own queries, and mean nothing to ours.
UNUSED_EXTRAS = {"cursor", "placeholder", "sqlalchemy_scheme"}
UNUSED_EXTRAS |= {"use_legacy_sql", "priority", "labels", "location", "api_resource_configs"}  # BigQuery's
# What these extras may hold. Oracle's are pasted into an address, and an authenticator may be a URL for the password.
PLAIN_EXTRAS = {
    "service_name": r"[\w.$#-]+",
    "sid": r"[\w.$#-]+",
    "authenticator": "(?i)snowflake|snowflake_jwt|programmatic_access_token",
}


def database_route(connection_id: str) -> Route | sa.URL:
    """Where the Airflow connection leads, for the policy to judge, and how to open it. Nothing is contacted yet."""
    try:
        found = Connection.get(connection_id)
    except AirflowNotFoundException:
        raise BadInput(f"sources: Airflow has no connection {connection_id!r}. Add it.") from None
    if found.conn_type == "sqlite":
        return sa.URL.create("sqlite", database=found.host or found.schema)
    provider = _provider_of(found)
    checked = copy.copy(found)
    checked.extra = json.dumps(_checked_extras(found, provider))
    host, database = _place(checked, provider)
    return Route(provider.scheme.partition("+")[0], host, checked.port, database, partial(_engine, checked, provider))


def _provider_of(connection: Connection) -> Provider:
    if connection.conn_type not in PROVIDERS:
        raise BadInput(
            f"sources: connection {connection.conn_id!r} has the type {connection.conn_type!r}, whose address cannot "
            f"be checked against the policy. Use one of {', '.join(PROVIDERS)}, or put a SQLAlchemy URL in "
            f"{variable_of(connection.conn_id)}."
        )
    if connection.conn_type == "mysql" and connection.extra_dejson.get("client") == "mysql-connector-python":
        return MYSQL_CONNECTOR
    return PROVIDERS[connection.conn_type]


def _checked_extras(connection: Connection, provider: Provider) -> dict[str, Any]:
    """The extras that the hook gets. One that is not allowed is refused, since dropping it might switch off TLS."""
    kept = {}
    for name, value in connection.extra_dejson.items():
        if value is None or value == "" or name in UNUSED_EXTRAS:
            continue
        if name in provider.extras.split() and re.fullmatch(PLAIN_EXTRAS.get(name, "(?s).*"), str(value)):
            kept[name] = value
        elif value is not False:  # Airflow's form stores every box that was left unticked.
            raise BadInput(
                f"sources: connection {connection.conn_id!r} has the extra {name!r}, which is not allowed as it is, "
                f"since it might lead elsewhere or go unheeded. The allowed ones are: {provider.extras}."
            )
    return kept


def _place(connection: Connection, provider: Provider) -> tuple[str | None, str | None]:
    """The host and the database that the hook will ask for."""
    extras = connection.extra_dejson
    if provider is BIGQUERY:
        return BIGQUERY_HOST, extras.get("project")
    if connection.conn_type == "snowflake":
        account = ".".join(str(extras[part]) for part in ("account", "region") if part in extras)
        return account + SNOWFLAKE_DOMAIN, extras.get("database")
    if connection.conn_type == "oracle":
        if "service_name" in extras and "sid" in extras:
            raise BadInput(f"sources: connection {connection.conn_id!r} has both `service_name` and `sid`. Keep one.")
        return connection.host, extras.get("service_name") or extras.get("sid") or connection.schema
    return connection.host, connection.schema


def _engine(checked: Connection, provider: Provider, port: int | None) -> sa.Engine:
    try:
        hook_class: Any = pkgutil.resolve_name(f"airflow.providers.{provider.hook}")
    except ImportError:
        raise BadInput(
            f"sources: connection {checked.conn_id!r} needs apache-airflow-providers-{provider.package}. Install it."
        ) from None
    connection = copy.copy(checked)
    connection.port = port or provider.default_port

    class PinnedHook(hook_class):
        @classmethod
        def get_connection(cls, conn_id: str) -> Connection:
            return connection

    hook = PinnedHook(**{hook_class.conn_name_attr: connection.conn_id})
    if provider is BIGQUERY:  # Its dialect needs a client of its own making.
        return hook.get_sqlalchemy_engine({"poolclass": sa.NullPool})
    # The PostgreSQL hook chooses between two drivers.
    scheme = hook.sqlalchemy_url.drivername if connection.conn_type == "postgres" else provider.scheme
    return sa.create_engine(f"{scheme}://", creator=hook.get_conn, poolclass=sa.NullPool)

"""An Airflow connection, judged against the policy's pin."""

import json

from campusgate.config.source import SourceRules
from campusgate.sources.routes import pinned_route


def route_of(monkeypatch, pin, conn_type, extra, **fields):
    from campusgate.airflow.warehouses import database_route

    monkeypatch.setenv("AIRFLOW_CONN_SIS", json.dumps({"conn_type": conn_type, "extra": extra} | fields))
    return pinned_route("sis", SourceRules(connections={"sis": pin}), database_route)

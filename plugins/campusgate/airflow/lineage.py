"""What the operators tell OpenLineage: the places that a spec and the policy name, and nothing from the data.

A pattern is given as it is written, since the files that it matches may be named after students. Of a query only the
tables are given, since its text may quote one. Only Airflow's OpenLineage provider causes this module to be imported.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import Dataset
from openlineage.client.facet_v2 import dataset_version_dataset

from campusgate.airflow.warehouses import database_route
from campusgate.config import Source
from campusgate.ledger.events import Built, Ingested
from campusgate.releases import Release
from campusgate.sources.one_select import tables_in
from campusgate.sources.routes import SNOWFLAKE_DOMAIN, Route, pinned_route

NAMESPACE = "campusgate"
# OpenLineage's naming convention, by which other tools' events name the same tables: its scheme and default port.
SERVERS = {
    "postgresql": ("postgres", 5432),
    "mysql": ("mysql", 3306),
    "mariadb": ("mysql", 3306),
    "mssql": ("mssql", 1433),
    "oracle": ("oracle", 1521),
}
DEFAULT_SCHEMAS = {"postgresql": "public", "mssql": "dbo"}


def stage_lineage(release: Release, reads: Sequence[str], writes: Sequence[str]) -> OperatorLineage:
    """The datasets with these names in `DATASETS`. What the ledger does not show to exist is left out."""
    if not release.ledger.find(release.id):
        return OperatorLineage()
    inputs, outputs = ([dataset for name in names for dataset in DATASETS[name](release)] for names in (reads, writes))
    return OperatorLineage(inputs=inputs, outputs=outputs)


def source_lineage(release: Release, place: int) -> OperatorLineage:
    """For a task that reads the one source at `place` in the spec."""
    return OperatorLineage(inputs=_datasets_of(release.spec.sources[place], release))


def file_lineage(read: Path, written: Path) -> OperatorLineage:
    """For a task that makes one file from another."""
    return OperatorLineage(inputs=[_file(read)], outputs=[_file(written)] if written.exists() else [])


def _sources(release: Release) -> list[Dataset]:
    found = (dataset for source in release.spec.sources for dataset in _datasets_of(source, release))
    return list({(dataset.namespace, dataset.name): dataset for dataset in found}.values())


def _snapshot(release: Release) -> list[Dataset]:
    ingested = release.record.last(Ingested)
    return [_versioned(NAMESPACE, f"snapshots/{release.spec.name}", ingested.snapshot)] if ingested else []


def _candidate(release: Release) -> list[Dataset]:
    is_built = release.record.last(Built)
    return [_versioned(NAMESPACE, f"candidates/{release.spec.name}", release.id)] if is_built else []


def _delivery(release: Release) -> list[Dataset]:
    """The folder in which the release arrived, without the name of the account."""
    location = release.record.delivered_to
    if not location:
        return []
    folder = location.rpartition("/")[0].removeprefix("file://")
    if "://" not in folder:
        return [_versioned("file", folder, release.id)]
    url = urlsplit(folder)
    server = url.netloc.rpartition("@")[2]
    if url.scheme in {"sftp", "ssh"}:  # as Airflow's SFTP operator names it
        return [_versioned(f"file://{url.hostname}:{url.port or 22}", url.path or "/", release.id)]
    return [_versioned(f"{url.scheme}://{server}", url.path.strip("/") or "/", release.id)]


DATASETS: dict[str, Callable[[Release], list[Dataset]]] = {
    "sources": _sources,
    "snapshot": _snapshot,
    "candidate": _candidate,
    "delivery": _delivery,
}


def _datasets_of(source: Source, release: Release) -> list[Dataset]:
    files = [_file(path) for path in (source.path, *source.further_files) if path]
    if source.connection is None:
        return files
    route = pinned_route(source.connection, release.policy.sources, database_route)
    if route.backend == "sqlite":
        return [_file(Path(str(route.database))), *files]
    return [*(table_dataset(route, *table) for table in tables_in(str(source.query), route.backend)), *files]


def table_dataset(route: Route, database: str, schema: str, table: str) -> Dataset:
    """A warehouse's table under OpenLineage's name for it. The parts that the query omits are empty."""
    scheme, default_port = SERVERS.get(route.backend, (route.backend, None))
    port = route.port or default_port
    namespace = f"{scheme}://{route.host}" + (f":{port}" if port else "")
    parts = [database or route.database, schema or DEFAULT_SCHEMAS.get(route.backend), table]
    if scheme == "mysql":  # Its schemas are its databases.
        parts = [schema or route.database, table]
    elif scheme == "snowflake":
        namespace = f"snowflake://{str(route.host).removesuffix(SNOWFLAKE_DOMAIN)}"
        parts[0] = database or (route.database or "").upper()
    elif scheme == "bigquery":
        namespace = "bigquery"
    return Dataset(namespace, ".".join(filter(None, parts)))


def _file(path: Path) -> Dataset:
    return Dataset("file", str(path.absolute()))


def _versioned(namespace: str, name: str, version: str) -> Dataset:
    return Dataset(namespace, name, facets={"version": dataset_version_dataset.DatasetVersionDatasetFacet(version)})

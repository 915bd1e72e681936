"""The operators that start a release and load its exports."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, Context

from campusgate.airflow.operators import StageOperator
from campusgate.config import Spec, load_spec
from campusgate.errors import BadInput

if TYPE_CHECKING:
    from campusgate.releases import Release


def snapshot(name: str) -> Asset:
    """Updated whenever the spec of this name has loaded its exports."""
    return Asset(f"campusgate_snapshot_{name}")


def ingest_tasks(wanted: Spec, **common: Any) -> list[Any]:
    """Steps for `chain`: a task for each source of files if there are several, and then the snapshot."""
    places = [place for place, source in enumerate(wanted.sources) if source.path]
    loads = [LoadOperator(task_id=f"load_{place + 1}", place=place, **common) for place in places if len(places) > 1]
    return [*([loads] if loads else []), IngestOperator(task_id="ingest", outlets=[snapshot(wanted.name)], **common)]


class RequestingOperator(StageOperator):
    def requested(self, release: "Release", context: Context) -> "Release":
        """Whichever task comes first freezes the spec."""
        from campusgate import releases

        if release.ledger.find(release.id):
            return release
        if load_spec(self.spec).requester is None:
            raise BadInput(f"{self.spec}: requester: required in a DAG; add this key")
        return releases.request(self.spec, run_key=self.run_key(context))


class LoadOperator(RequestingOperator):
    """Reads the new files of the source at `place` in the spec, so that sources load side by side."""

    def __init__(self, *, place: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.place = place

    def run_stage(self, release: "Release", context: Context) -> None:
        from campusgate.releases.stages import load_source

        load_source(self.requested(release, context), self.place)

    def lineage_of(self, release: "Release") -> Any:
        from campusgate.airflow.lineage import source_lineage

        return source_lineage(release, self.place)


class IngestOperator(RequestingOperator):
    """Requests the release and loads its exports into a snapshot. Returns the release's id."""

    reads = ("sources",)
    writes = ("snapshot",)

    def run_stage(self, release: "Release", context: Context) -> str:
        from campusgate import releases
        from campusgate.airflow.warehouses import database_route
        from campusgate.ledger.events import Ingested

        release = self.requested(release, context)
        releases.ingest(release, url_of=database_route)
        if (asset := snapshot(release.spec.name)) in self.outlets and "outlet_events" in context:
            ingested = release.record.require(Ingested)
            context["outlet_events"][asset].extra = {
                "release": release.id,
                "snapshot": ingested.snapshot,
                "rows": dict(ingested.rows),
            }
        return release.id

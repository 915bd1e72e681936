"""The operator that starts a release."""

from typing import TYPE_CHECKING

from airflow.sdk import Context

from campusgate.airflow.operators import StageOperator
from campusgate.config import load_spec
from campusgate.errors import BadInput

if TYPE_CHECKING:
    from campusgate.releases import Release


class IngestOperator(StageOperator):
    """Requests the release and loads its exports into a snapshot. Returns the release's id."""

    def run_stage(self, release: "Release", context: Context) -> str:
        from campusgate import releases

        if load_spec(self.spec).requester is None:
            raise BadInput(f"{self.spec}: requester: required in a DAG; add this key")
        releases.ingest(releases.request(self.spec, run_key=self.run_key(context)))
        return release.id

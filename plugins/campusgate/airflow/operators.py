"""One operator for each stage of a release.

Operators pass nothing to each other. Each works out the release's id from the DAG run and the spec's place, and the
stage that it calls asks the ledger what has happened, so editing task states or XCom moves no release forward.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, BaseNotifier, BaseOperator, Connection, Context, TriggerRule
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException, AirflowSkipException

from campusgate.config import load_spec
from campusgate.errors import BadInput, Refused, Unavailable, withholding_values

if TYPE_CHECKING:
    from campusgate.releases import Credentials, Release


RECHECK_SECONDS = 3600


@contextmanager
def as_task() -> Iterator[None]:
    """A refusal or bad input fails the task without retries. A lost disk or server is retried as the DAG says."""
    try:
        with withholding_values():
            yield
    except (BadInput, Refused) as error:
        raise AirflowFailException(str(error)) from None


class StageOperator(BaseOperator):
    ui_color = "#e4f0fa"
    # For OpenLineage, by their names in `lineage.DATASETS`.
    reads: tuple[str, ...] = ("candidate",)
    writes: tuple[str, ...] = ()

    def __init__(self, *, spec: Path | str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spec = str(spec)

    def execute(self, context: Context) -> Any:
        from campusgate.airflow.requester_notices import tell_requesters
        from campusgate.releases.release import RefusedByGates

        with as_task():
            release = self._release(self.run_key(context))
            _record_resumption(release)
            self._record_trigger(release, context)
            try:
                return self.run_stage(release, context)
            except RefusedByGates:
                raise Refused(_outcome(release)) from None
            finally:
                tell_requesters(release, context)

    def _record_trigger(self, release: "Release", context: Context) -> None:
        """Whoever triggered the run is a requester too. Every task asks, so none can submit a release before that."""
        from campusgate.airflow.triggering import logins_of
        from campusgate.ledger.events import Triggered

        if "dag_run" not in context:
            return
        with release.workspace.lock(f"{release.id}-trigger"):
            record = release.ledger.find(release.id)
            if record and record.state == "checking":
                for login in logins_of(context["dag_run"]):
                    if login not in record.triggered_by:
                        release.record_event(Triggered(dag=self.dag_id), login)

    def run_key(self, context: Context) -> str:
        """Holds nothing that the spec says, since the file may be edited between two tasks."""
        place = os.path.relpath(self.spec, Path(self.dag.fileloc).resolve().parent)
        return f"{self.dag_id}/{context['run_id']}/{place}"

    def _release(self, run_key: str) -> "Release":
        from campusgate.ledger import Ledger
        from campusgate.releases import Release
        from campusgate.workspace import Workspace

        # By the whole key: whoever starts a run chooses its id, and could match the short hash in another's release.
        for record in Ledger(Workspace()).requested_in_run(run_key):
            if record.request.run_key == run_key:
                return Release(record.id)
        return Release(self._id_to_be(run_key))

    def _id_to_be(self, run_key: str) -> str:
        """The id of this run's release, where the ledger does not have the run's key."""
        from campusgate.releases.stages import release_id

        return release_id(load_spec(self.spec).name, run_key)

    def run_stage(self, release: "Release", context: Context) -> Any:
        raise NotImplementedError

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """Airflow's OpenLineage provider calls this when the task has ended, however it ended."""
        with withholding_values():
            return self.lineage_of(self._release(self.run_key(Context(run_id=task_instance.run_id))))

    def lineage_of(self, release: "Release") -> Any:
        """What this stage has read and written, as an `OperatorLineage`."""
        from campusgate.airflow.lineage import stage_lineage

        return stage_lineage(release, self.reads, self.writes)


def _outcome(release: "Release") -> str:
    """The status and the link, which is all that a log says: any user of Airflow may read it, unlike the page."""
    from campusgate import releases
    from campusgate.airflow.notices import page_url

    return f"Release {release.id}: {releases.status_of(release).label}. See {page_url(release.id)}"


def _skip_if_nothing_new(release: "Release") -> None:
    """Airflow then skips the tasks that follow, so that nobody is asked to vote and the DAG run succeeds."""
    if release.record.why_nothing_new:
        raise AirflowSkipException(_outcome(release))


def _record_resumption(release: "Release") -> None:
    from campusgate.ledger.events import Resumed

    record = release.ledger.find(release.id)
    if record and record.is_pending and record.interruption:
        release.record_event(Resumed())


class BuildOperator(StageOperator):
    """Builds the candidate files, or is skipped if there is nothing new to send."""

    reads = ("snapshot",)
    writes = ("candidate",)

    def run_stage(self, release: "Release", context: Context) -> None:
        from campusgate.releases.asking.checking import build_unless_too_few

        build_unless_too_few(release)
        _skip_if_nothing_new(release)
        if release.state == "blocked":
            raise Refused(_outcome(release))


class GateOperator(StageOperator):
    """Runs one gate, and fails if it blocks."""

    ui_color = "#fdf1d8"

    def __init__(self, *, gate: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gate = gate
        self.reads = ("snapshot",) if gate == "quality" else ("snapshot", "candidate")

    def run_stage(self, release: "Release", context: Context) -> str | None:
        from campusgate import releases
        from campusgate.airflow.notices import page_url

        if self.gate not in release.gate_names and self.gate in release.spec.release.gates:
            self.log.info("This release was requested before its kind had the %s gate", self.gate)
            return None
        result = releases.check(release, self.gate)
        if result is None:
            self.log.info("This release has nothing for the %s gate to judge", self.gate)
            return None
        verdict = f"{result.name}: {result.verdict}. See {page_url(release.id)}"
        if result.blocks:
            raise Refused(verdict)
        self.log.info("%s", verdict)
        return result.verdict


class SubmitOperator(StageOperator):
    """Writes the report, even after a gate has failed, and puts the release before the reviewers if none has."""

    def __init__(self, *, trigger_rule: TriggerRule = TriggerRule.ALL_DONE, **kwargs: Any) -> None:
        super().__init__(trigger_rule=trigger_rule, **kwargs)

    def run_stage(self, release: "Release", context: Context) -> str:
        from campusgate.airflow.notices import page_url

        self._submit(release)
        _skip_if_nothing_new(release)
        if release.state == "blocked":
            raise Refused(_outcome(release))
        self.log.info("%s", _outcome(release))
        return page_url(release.id)

    def _submit(self, release: "Release") -> None:
        from campusgate import releases

        if release.state == "checking" and release.disclosure:
            for gate in self._gates_without_a_task(release):
                releases.check(release, gate)
        releases.submit(release)

    def _gates_without_a_task(self, release: "Release") -> list[str]:
        """Such as those that the policy adds: a DAG is parsed without the policy."""
        with_task = {task.gate for task in self.dag.tasks if isinstance(task, GateOperator) and task.spec == self.spec}
        return [gate for gate in release.gate_names if gate not in with_task]


class AwaitApprovalOperator(StageOperator):
    """Tells the reviewers once, then waits for the deciding vote in the triggerer, so that it holds no worker."""

    def __init__(
        self, *, notifiers: BaseNotifier | Sequence[BaseNotifier] | None = None, poll_seconds: float = 5, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.notifiers = [notifiers] if isinstance(notifiers, BaseNotifier) else notifiers
        self.poll_seconds = poll_seconds

    def run_stage(self, release: "Release", context: Context) -> None:
        from campusgate.airflow.notices import RETRY_SECONDS, tell_reviewers
        from campusgate.airflow.triggers import DecisionTrigger

        _skip_if_nothing_new(release)
        release.record_expiry()
        if release.state == "awaiting_approval":
            self._recheck(release)
        state = release.state
        if state == "awaiting_approval":
            self.log.info("%s", _outcome(release))
            wake_at = None if tell_reviewers(release, self.notifiers, context) else time.time() + RETRY_SECONDS
            trigger = DecisionTrigger(release.id, self.poll_seconds, wake_at, time.time() + RECHECK_SECONDS)
            self.defer(trigger=trigger, method_name="resume")
        if state not in {"approved", "published"}:
            raise Refused(_outcome(release))

    def _recheck(self, release: "Release") -> None:
        """So that nobody votes on what can no longer leave. A policy that is half edited must not stop the wait."""
        from campusgate import releases
        from campusgate.releases.release import RefusedByGates

        try:
            releases.recheck(release)
        except RefusedByGates:
            raise
        except (BadInput, Refused) as obstacle:
            self.log.warning("%s", obstacle)

    def resume(self, context: Context, event: Any = None) -> None:
        """The event only wakes the task. The ledger is asked again."""
        self.execute(context)


def publication(name: str) -> Asset:
    """The asset that is updated when a release under this spec's name is delivered."""
    return Asset(f"campusgate_publication_{name}")


class PublishOperator(StageOperator):
    """Delivers the release if the ledger allows it. Returns where it is."""

    ui_color = "#e4f4ea"
    writes = ("delivery",)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.asset = publication(self.published_name())
        self.outlets = [*self.outlets, self.asset]

    def published_name(self) -> str:
        """The name in the asset that a delivery updates."""
        return load_spec(self.spec).name

    def run_stage(self, release: "Release", context: Context) -> str:
        from campusgate import releases

        _skip_if_nothing_new(release)
        location = releases.publish(release, credentials_of)
        if "outlet_events" in context:
            context["outlet_events"][self.asset].extra = {"release": release.id, "location": location}
        return location


def credentials_of(connection_id: str) -> "Credentials":
    """Many users may edit a connection, so its host, port, schema and other extras are never read."""
    from campusgate.releases import Credentials

    try:
        connection = Connection.get(connection_id)
    except AirflowNotFoundException:
        raise Unavailable(f"Airflow has no connection {connection_id!r}. Add it, and run this task again.") from None
    extra = connection.extra_dejson
    return Credentials(connection.login, connection.password, extra.get("private_key"), extra.get("aws_session_token"))

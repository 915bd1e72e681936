"""One operator for each stage of a release.

Operators pass nothing to each other. Each works out the release's id from the spec's name and the DAG run, and the
stage that it calls asks the ledger what has happened, so editing task states or XCom moves no release forward.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context, TriggerRule
from airflow.sdk.exceptions import AirflowFailException

from campusgate.config import load_spec
from campusgate.errors import BadInput, Refused, withholding_values

if TYPE_CHECKING:
    from campusgate.releases import Release


class StageOperator(BaseOperator):
    """A refusal or bad input fails the task without retries. A lost disk or server is retried as the DAG says."""

    ui_color = "#e4f0fa"

    def __init__(self, *, spec: Path | str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spec = str(spec)

    def execute(self, context: Context) -> Any:
        from campusgate.releases import Release
        from campusgate.releases.stages import release_id

        try:
            with withholding_values():
                name = load_spec(self.spec).name
                return self.run_stage(Release(release_id(name, self.run_key(context))), context)
        except (BadInput, Refused) as error:
            raise AirflowFailException(str(error)) from None

    def run_key(self, context: Context) -> str:
        return f"{self.dag_id}/{context['run_id']}"

    def run_stage(self, release: "Release", context: Context) -> Any:
        raise NotImplementedError


class BuildOperator(StageOperator):
    """Builds the candidate files."""

    def run_stage(self, release: "Release", context: Context) -> None:
        from campusgate import releases

        releases.build(release)


class GateOperator(StageOperator):
    """Runs one gate, and fails if it blocks."""

    ui_color = "#fdf1d8"

    def __init__(self, *, gate: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gate = gate

    def run_stage(self, release: "Release", context: Context) -> str | None:
        from campusgate import releases

        result = releases.check(release, self.gate)
        if result is None:
            self.log.info("This release has nothing for the %s gate to judge", self.gate)
            return None
        if result.blocks:
            raise Refused(f"{result.name}: {result.verdict}. {result.summary} {result.remedy}")
        self.log.info("%s: %s. %s", result.name, result.verdict, result.summary)
        return result.verdict


class SubmitOperator(StageOperator):
    """Writes the report, even after a gate has failed, and puts the release before the reviewers if none has."""

    def __init__(self, *, trigger_rule: TriggerRule = TriggerRule.ALL_DONE, **kwargs: Any) -> None:
        super().__init__(trigger_rule=trigger_rule, **kwargs)

    def run_stage(self, release: "Release", context: Context) -> str:
        from campusgate import releases

        releases.submit(release)
        if release.state == "blocked":
            why = release.record.last("blocked").get("error") or f"The report says why: {release.report}"
            raise Refused(f"Release {release.id} is blocked. {why}")
        self.log.info("Report: %s", release.report)
        return str(release.report)


class AwaitApprovalOperator(StageOperator):
    """Waits for the deciding vote in the triggerer, so that it holds no worker."""

    def __init__(self, *, poll_seconds: float = 5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.poll_seconds = poll_seconds

    def run_stage(self, release: "Release", context: Context) -> None:
        from campusgate.airflow.triggers import DecisionTrigger

        release.note_expiry()
        state = release.state
        if state == "awaiting_approval":
            self.log.info("Release %s awaits approval", release.id)
            self.defer(trigger=DecisionTrigger(release.id, self.poll_seconds), method_name="resume")
        if state not in {"approved", "published"}:
            raise Refused(f"Release {release.id} is {state}.")

    def resume(self, context: Context, event: Any = None) -> None:
        """The event only wakes the task. The ledger is asked again."""
        self.execute(context)


class PublishOperator(StageOperator):
    """Delivers the release if the ledger allows it. Returns where it is."""

    ui_color = "#e4f4ea"

    def run_stage(self, release: "Release", context: Context) -> str:
        from campusgate import releases

        return releases.publish(release)

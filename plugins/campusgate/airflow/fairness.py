"""The operator that audits a model's scores on a schedule."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from campusgate.airflow.operators import as_task
from campusgate.config.model import as_list
from campusgate.storage import digest
from campusgate.workspace import Workspace

FAIL_ON = ("gap", "flag", "never")
LISTS = ("groups", "quartiles", "positive")


class FairnessAuditOperator(BaseOperator):
    """Runs `campusgate fairness` on a file, keeps the report in the workspace, and returns the verdict and its path.

    `options` are the other fields of `campusgate.checks.fairness.Question`. The task fails on a proven gap, so
    that the DAG's alerts reach someone; `fail_on="flag"` also fails it where there are too few students to tell.
    """

    template_fields = ("file",)
    ui_color = "#fdf1d8"

    def __init__(
        self,
        *,
        file: Path | str,
        outcome: str,
        score: str,
        groups: Sequence[str] | str,
        threshold: float | str | None = None,
        order: Sequence[str] = (),
        options: dict[str, Any] | None = None,
        fail_on: Literal["gap", "flag", "never"] = "gap",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if fail_on not in FAIL_ON:
            raise ValueError(f"fail_on: choose from {', '.join(FAIL_ON)}")
        self.file = str(file)
        self.outcome = outcome
        self.score = score
        self.groups = groups
        self.threshold = threshold
        self.order = order
        self.options = options or {}
        self.fail_on = fail_on

    def execute(self, context: Context) -> dict[str, str]:
        from campusgate.checks.fairness import Question, audit_scores

        asked: dict[str, Any] = self.options | {"outcome": self.outcome, "groups": self.groups}
        asked |= {name: [str(value) for value in as_list(asked[name])] for name in LISTS if name in asked}
        with as_task():
            answer = audit_scores(Path(self.file), Question(**asked), self.score, self.threshold, self.order)
            report = self._report_path(context["run_id"])
            answer.write_report(report)
        result = answer.result
        # The summary has groups' figures, and any user of Airflow may read a log.
        message = f"{result.verdict}: {answer.audit.finding.value}. Report: {report}"
        failing = {"gap": answer.audit.finding.proven, "flag": not answer.audit.finding.passes, "never": False}
        if failing[self.fail_on]:
            raise AirflowFailException(message)
        self.log.info("%s", message)
        return {"verdict": result.verdict, "finding": answer.audit.finding.value, "report": str(report)}

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """Airflow's OpenLineage provider calls this when the task has ended."""
        from campusgate.airflow.lineage import file_lineage

        return file_lineage(Path(self.file), self._report_path(task_instance.run_id))

    def _report_path(self, run_id: str) -> Path:
        run = f"{self.dag_id}-{self.task_id}-{run_id}"
        # Mapped tasks share a run and an id, and differ in what they audit.
        unique = digest([run, self.file, self.outcome, self.score, self.groups])[:8]
        return Workspace().folder("audits") / f"{re.sub(r'[^A-Za-z0-9_-]', '_', run)[:150]}-{unique}.html"

"""`kind: features`: what students did, with the outcomes to be predicted from it."""

from typing import Any, ClassVar, Literal

from pydantic import Field, model_validator

from campusgate.config.kinds.base import ReleaseOptions
from campusgate.config.model import OneOrMore, Settings, Text


class Target(Settings):
    column: Text
    positive: OneOrMore[Text] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str) else given


class Cohort(Settings):
    one_course_per_student: bool = False
    active_only: bool = False


class FeaturesOptions(ReleaseOptions):
    gates: ClassVar = ("identifiers", "inference", "anonymity", "utility", "necessity")

    kind: Literal["features"]
    target: OneOrMore[Target] = Field(min_length=1)
    weeks: int | None = Field(None, ge=1, le=520)
    method: Literal["certified", "adversarial", "selection", "none"] = "certified"
    censor: Text | None = None  # an earlier release, whose fitted censor is applied in place of fitting one
    compare_methods: bool = False
    attributes: OneOrMore[Text] = Field(default_factory=list)
    cohort: Cohort = Cohort()
    table: Literal["students", "enrollments", "student_terms"] | None = None

    @property
    def outcome_columns(self) -> list[str]:
        return [target.column for target in self.target]

    @property
    def listed(self) -> list[str]:
        return self.attributes

    @property
    def less_revealing(self) -> str:
        if self.method != "certified":
            return "Set `method: certified`, which blurs students into cells that keep within the limits."
        return "Send fewer targets, or widen the cohort."

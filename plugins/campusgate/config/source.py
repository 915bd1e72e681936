"""One export named in a spec."""

from typing import Literal

from pydantic import Field

from campusgate.config.model import LocalPath, Settings, Text

TableName = Literal["students", "enrollments", "student_terms", "courses", "activity"]


class SourceRules(Settings):
    """The policy's limits on what a spec may read."""


class Source(Settings):
    format: Text
    path: LocalPath
    table: TableName | None = None
    columns: dict[Text, Text] = Field(default_factory=dict)

"""What a candidate discloses, as its kind states it. Differencing, the budget, purge and the audit read only this.

The ledger records it, so it holds names of columns and files, and no student's value. Paths count from the candidate's
folder. Only `basis` has a default, so that no kind can leave a question unanswered.
"""

from datetime import date
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainSerializer

CROSSWALK = "crosswalk.parquet"
MOST_DELTA = 1e-4  # of one release, and of all the releases about one student


class Form(StrEnum):
    """What an outgoing row is."""

    REAL_ROWS = "real rows"  # a real student's, under a random code
    AGGREGATES = "aggregates"  # figures about groups of real students
    SYNTHETIC = "synthetic"  # nobody's
    IDENTIFIED = "identified"  # a real student's, who is named or can be recognised


class _Statement(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class DisclosedTable(_Statement):
    """What one outgoing table shows of real students."""

    name: str
    quasi_identifiers: list[str]
    """The columns whose value a reader may know of a student."""
    outcomes: list[str]
    classes_are_known: bool
    """False where rows also differ in something that nobody knows of a student, such as a censored feature."""
    generalisations: str | None
    """A JSON file whose `covers` lists the values behind each label; None if labels stand for themselves."""


class PrivacyCost(_Statement):
    """What a differentially private release takes from the budget of each of its students."""

    epsilon: float
    delta: float
    students: str
    """A Parquet file with the `student_id` of everyone whose data was read."""


Day = Annotated[date, PlainSerializer(date.isoformat)]


class LegalBasis(_Statement):
    """The agreement under which identified rows leave, as the policy had it."""

    agreement: str
    basis: str
    reference: str
    purpose: str
    identified: bool
    """Whether the students' own ids leave, in place of random codes."""
    document: str | None
    """The SHA-256 of the signed document."""
    overrides_opt_outs: str | None
    ends: Day | None
    destroy_by: Day | None
    destroy_after_days: int | None


class Disclosure(_Statement):
    """A candidate's statement of what it discloses."""

    form: str
    """One of `Form`. Any other is kept as it is, and is inconclusive wherever it must be judged."""
    students: str
    """A Parquet file with the `student_id` of every real student whose data the release rests on."""
    shows: list[DisclosedTable]
    """Empty if no outgoing value is a real student's."""
    privacy_cost: PrivacyCost | None
    read_later: list[str]
    """The evidence that later releases are judged against. It is hashed, and outlives a purge."""
    basis: LegalBasis | None = None
    """None for a release that its gates protect, and that rests on no agreement."""

    @property
    def rows_are_kept(self) -> bool:
        """Whether the outgoing files outlive a purge. Of identified rows, it is enough to know whose they were."""
        return self.form not in {Form.SYNTHETIC, Form.IDENTIFIED}

    @property
    def adds_up(self) -> bool:
        """Whether later releases to the same recipient must be judged together with this one."""
        return self.form != Form.SYNTHETIC or bool(self.read_later)

"""`kind: pathways`: invented students, drawn from a model of the real ones' course histories."""

from typing import Literal

from pydantic import Field

from campusgate.config.model import OneOrMore, Text
from campusgate.config.release import ReleaseOptions
from campusgate.config.remedies import KINDS_FOR_FEW_STUDENTS, one_of
from campusgate.synthesis.settings import SynthesisSettings


class PathwaysOptions(SynthesisSettings, ReleaseOptions):
    """The synthesiser's settings, with which terms it reads and how many students it draws."""

    kind: Literal["pathways"]
    students: int | None = Field(None, ge=1, le=1_000_000)
    skip_terms: OneOrMore[Text] | None = None  # patterns such as *SU; without the key, the short terms

    @property
    def listed(self) -> list[str]:
        """The attributes that the spec asks to send."""
        return self.attributes

    @property
    def declared_public(self) -> list[str]:
        """The lists that the spec says anyone may know."""
        return [*(["catalogue"] if self.public.catalogue else []), *self.public.values]

    @property
    def remedy(self) -> str:
        """What to change in the spec when a privacy gate blocks the release."""
        changes = {
            "list fewer `attributes`": self.attributes,
            "widen the cohort": True,
            "set `epsilon`": self.epsilon is None,
            "lower `epsilon`": self.epsilon is not None,
        }
        return f"{one_of(changes)} Failing that, no pathways of these students will pass: {KINDS_FOR_FEW_STUDENTS}"

    @property
    def fidelity_remedy(self) -> str:
        """What to change in the spec when the synthetic students are too unlike the real ones."""
        changes = {
            "widen the cohort": True,
            "list fewer `attributes`": self.attributes,
            "ask for fewer `terms`": self.terms != 1,
            "use `model: logistic`": self.model != "logistic" and self.epsilon is None,
            "raise `epsilon`": self.epsilon is not None,
        }
        return f"{one_of(changes)} For true counts, rates and models, use `kind: statistics`."

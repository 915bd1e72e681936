"""A request for one release, and what the policy makes of it."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from campusgate.config.kinds import AnyKind
from campusgate.config.limits import Limits
from campusgate.config.model import OneOrMore, Settings, Text, fold, load
from campusgate.config.policy import Policy, Recipient
from campusgate.config.source import Source
from campusgate.errors import BadInput, suggestion


def _usable_as_id(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("use up to 64 letters, digits, `-` and `_`, beginning with a letter or digit")
    return name


class Spec(Settings):
    name: Annotated[Text, AfterValidator(_usable_as_id)]
    purpose: Text
    recipient: Text
    requester: Text | None = None
    schedule: Text | None = None
    sources: OneOrMore[Source] = Field(min_length=1)
    term_order: list[Text] = Field(default_factory=list)
    limits: Limits = Limits()
    release: AnyKind

    def recipient_under(self, policy: Policy) -> Recipient:
        """A policy with no recipients lets any spec be checked, and none be published."""
        return policy.recipients.get(self.recipient, Recipient())

    def limits_under(self, policy: Policy) -> Limits:
        return policy.limits.overridden_by(self.recipient_under(policy).limits).overridden_by(self.limits)

    def protected_under(self, policy: Policy) -> list[str]:
        return list({fold(name): name for name in [*policy.protect, *self.release.protect]}.values())

    def check_against(self, policy: Policy, path: Path) -> None:
        if policy.recipients and self.recipient not in policy.recipients:
            fix = suggestion(self.recipient, policy.recipients)
            raise BadInput(f"{path}: recipient: the policy has no {self.recipient!r}; {fix}")
        allowed = policy.limits.overridden_by(self.recipient_under(policy).limits)
        for name in allowed.loosened_by(self.limits):
            limit = getattr(allowed, name)
            raise BadInput(f"{path}: limits.{name}: looser than the policy's {limit:g}; a spec may only tighten it")
        outcomes = {fold(name) for name in policy.outcomes}
        protected = {fold(name) for name in self.protected_under(policy)}
        for column in self.release.outcome_columns:
            if fold(column) in protected:
                raise BadInput(f"{path}: release: {column!r} is protected, so it cannot leave as an outcome; remove it")
            if fold(column) not in outcomes:
                raise BadInput(
                    f"{path}: release: {column!r} is not one of the policy's `outcomes` "
                    f"({', '.join(policy.outcomes)}); choose one of those, or have it added there"
                )


def load_spec(path: Path | str) -> Spec:
    return load(Spec, Path(path))

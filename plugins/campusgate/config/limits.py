"""The thresholds that gates judge against."""

from typing import Annotated, Self

from pydantic import Field

from campusgate.config.model import Settings

Share = Annotated[float, Field(ge=0, le=1)]
HIGHER_IS_TIGHTER = {"k", "utility_kept", "approvals"}


class Limits(Settings):
    k: int = Field(10, ge=1)
    inference_advantage: Share = 0.10
    exposed_share: Share = 0.01
    memorisation_risk: Share = 0.10
    fidelity_auc: float = Field(0.80, ge=0.5, le=1)
    utility_kept: Share = 0.90
    fairness_gap: Share = 0.10
    quarantined: Share = 0.01
    epsilon_budget: float = Field(10, ge=0)
    approvals: int = Field(2, ge=1)
    expires_days: float = Field(30, gt=0, le=3650)
    retention_days: float = Field(90, ge=0, le=36500)

    def stated(self) -> dict[str, float]:
        """The limits that were written down, without the defaults."""
        return self.model_dump(exclude_unset=True)

    def overridden_by(self, other: "Limits") -> Self:
        return self.model_copy(update=other.stated())

    def loosened_by(self, other: "Limits") -> list[str]:
        return [
            name
            for name, value in other.stated().items()
            if (value < getattr(self, name) if name in HIGHER_IS_TIGHTER else value > getattr(self, name))
        ]

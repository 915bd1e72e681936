"""What is kept of an expectation that was checked."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExpectationResult:
    """Whether one table met one expectation. It holds counts, and no student's value."""

    table: str
    description: str
    met: bool
    ran: bool
    unexpected: int | None  # None for an expectation that is not about single rows
    blocks: bool

"""What the recipient and the requester are told about an edition."""

from campusgate.gates.context import ReleaseContext


def currency(context: ReleaseContext, outdated: int, waiting: int) -> str:
    """How current an edition is. Counts are given only as bounds, since an exact one would show a single change."""
    k = context.limits.k

    def fewer_than(count: int) -> str:
        return f"fewer than {(count // k + 1) * k:,}"

    return (
        f"This file follows the exports read on {context.snapshot.manifest.created:%Y-%m-%d}. Changes since an earlier "
        f"release are held back until {k} have gathered among students who look alike. Of its rows, "
        f"{fewer_than(outdated)} have since been corrected or have left the exports, and are sent as they "
        f"were; {fewer_than(waiting)} other rows are waiting to be sent. So a student's presence or absence "
        "does not show whether they have left."
    )


def nothing_new(last_edition: str, k: int) -> str:
    """Why a run ends without a file."""
    return (
        f"The recipient has {last_edition}, and too little has changed since then to send another edition. Changes "
        f"are held back until {k} have gathered among students who look alike."
    )

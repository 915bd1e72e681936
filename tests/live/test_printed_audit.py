"""The audit, printed upright by a real browser."""

import io
import unicodedata
from datetime import UTC, datetime, timedelta

import pytest
from pypdf import PdfReader

from campusgate import releases
from tests.prepared import set_policy

pytestmark = pytest.mark.live

REASON = "The committee read the contract and the whole report, " * 6 + "and this is the end of its reason."
PURPOSE = "A long purpose with a link, https://example.edu/" + "studies/" * 12 + "retention.html, and words after it"


def squeezed(text):
    """Without the spaces, since a cell may wrap anywhere, and with ligatures spelled out."""
    return "".join(unicodedata.normalize("NFKC", text).split())


def printed_text(pdf):
    """The text that begins within the paper's edges. A PDF can also hold text beyond them, which nobody sees."""
    pieces = []
    for page in PdfReader(io.BytesIO(pdf)).pages:

        def keep(text, matrix, text_matrix, font, size, width=float(page.mediabox.width)):
            if 0 <= matrix[0] * text_matrix[4] + matrix[4] < width:
                pieces.append(text)

        page.extract_text(visitor_text=keep)
    return squeezed("".join(pieces))


def test_every_cell_of_the_audit_is_in_its_printed_pdf(institution, roster, browser):
    ends = datetime.now(UTC).date() + timedelta(days=20)
    agreement = {"recipient": "lab", "basis": "school_official", "reference": "Contract 27-114", "purpose": "Alerts"}
    agreement |= {"tables": {"students": ["effort"]}, "ends": ends, "destroy_after_days": 30}
    set_policy(institution, agreements={"alerts": agreement})
    sources = institution.sources(students=roster)
    extract = {"kind": "extract", "agreement": "alerts", "tables": {"students": ["effort"]}}
    sent, refused = (
        institution.run(sources, extract, name=f"{name}_early_alerts_for_every_adviser", purpose=PURPOSE)
        for name in ("sent", "refused")
    )
    releases.reject(refused, institution.keys["ben"], REASON)
    institution.publish(sent)

    page = browser.new_page()
    page.goto(releases.audit(institution.workspace).write(institution.folder / "audit")["html"].as_uri())
    cells = page.locator("th, td, caption").all_inner_texts()
    assert page.locator("table").count() == 5 and {"Destroy by", str(ends)} <= set(cells)
    assert any(REASON in cell for cell in cells)
    for paper in ("A4", "Letter"):
        printed = printed_text(page.pdf(format=paper, margin=dict.fromkeys(["top", "right", "bottom", "left"], "15mm")))
        assert [cell for cell in cells if squeezed(cell) not in printed] == []

"""The reviewers' pages, inside Airflow's API server. The policy, not an Airflow role, says who may see and vote."""

from contextlib import suppress
from datetime import date
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote, unquote, urlencode

from fastapi import Depends, FastAPI, Form, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from campusgate.airflow import request_pages
from campusgate.airflow.logins import User, check_same_site, form_token, logged_in
from campusgate.airflow.responses import HEADERS, base_of, page
from campusgate.errors import BadInput, CampusgateError, Refused, withholding_values
from campusgate.ledger.events import Decision
from campusgate.releases.approval.review_service import NotForYou, ReviewService
from campusgate.releases.approval.signatures import MAX_REASON
from campusgate.releases.asking.progress import what_was_asked
from campusgate.releases.release import Release
from campusgate.workspace import Workspace

RELOAD_SECONDS = 2
IDLE_RELOAD_SECONDS = 30
KEPT_REASON = "campusgate_reason"  # the cookie that carries a reason through a new login
KEPT_SECONDS = 3600


class AuditFilter(NamedTuple):
    """What the audit's form asks for."""

    since: date | None = None
    until: date | None = None
    student: str | None = None
    recipient: str | None = None


app = FastAPI(dependencies=[Depends(logged_in)], openapi_url=None)
app.include_router(request_pages.router)


@app.get("/")
def queue(request: Request, user: User, number: Annotated[int, Query(alias="page")] = 1) -> Response:
    with withholding_values():
        service = ReviewService(Workspace(), user)
        found = service.queue(number)
        return page(request, "queue.html", user=user, sees_all=service.sees_all, may_ask=service.may_ask, queue=found)


@app.get("/audit")
def audit(request: Request, user: User, since: date | None = None, until: date | None = None) -> Response:
    return _audit(request, user, AuditFilter(since=since, until=until))


@app.post("/audit")
def filter_audit(
    request: Request,
    user: User,
    since: Annotated[date | None, Form()] = None,
    until: Annotated[date | None, Form()] = None,
    student: Annotated[str | None, Form()] = None,
    recipient: Annotated[str | None, Form()] = None,
    download: Annotated[bool, Form()] = False,
    token: Annotated[str, Form()] = "",
) -> Response:
    """A POST, so that a student's id is in no address, and so in no server's log."""
    check_same_site(request, token, form_token(Workspace(), user, "the audit"))
    return _audit(request, user, AuditFilter(since, until, student, recipient), download)


@app.get("/releases/{id}")
def review(request: Request, user: User, id: str) -> Response:
    with withholding_values():
        kept = unquote(request.cookies.get(KEPT_REASON, ""))
        response = _review(request, ReviewService(Workspace(), user), id, reason=kept)
    if kept:
        response.delete_cookie(KEPT_REASON, request.url.path)
    return response


@app.post("/releases/{id}")
def vote(
    request: Request,
    user: User,
    id: str,
    decision: Annotated[Decision, Form()],
    reason: Annotated[str, Form()] = "",
    until: Annotated[date | None, Form()] = None,
    token: Annotated[str, Form()] = "",
) -> Response:
    check_same_site(request, token, form_token(Workspace(), user, id))
    with withholding_values():
        service = ReviewService(Workspace(), user)
        try:
            service.vote(id, decision, reason, until)
        except (Refused, BadInput) as refusal:
            return _review(request, service, id, status=409, error=str(refusal), reason=reason, until=until)
    return RedirectResponse(f"{base_of(request)}/releases/{id}", 303, HEADERS)


@app.post("/releases/{id}/revoke")
def revoke(
    request: Request, user: User, id: str, reason: Annotated[str, Form()] = "", token: Annotated[str, Form()] = ""
) -> Response:
    check_same_site(request, token, form_token(Workspace(), user, id))
    with withholding_values():
        service = ReviewService(Workspace(), user)
        try:
            service.revoke(id, reason)
        except (Refused, BadInput) as refusal:
            return _review(request, service, id, status=409, error=str(refusal))
    return RedirectResponse(f"{base_of(request)}/releases/{id}", 303, HEADERS)


@app.exception_handler(HTTPException)
async def refuse(request: Request, error: HTTPException) -> Response:
    if error.status_code != 401 or "text/html" not in request.headers.get("accept", ""):
        return page(request, "problem.html", error.status_code, problem=error.detail)
    if request.method == "GET":
        return RedirectResponse(_login_url(request, request.url.path), 303, HEADERS)
    # A form may lead only to this server, and a login may lie elsewhere, so a link takes the place of a redirect.
    from_own_page = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    sent: Any = await request.form() if from_own_page else {}
    is_vote = "decision" in sent
    written = str(sent.get("reason") or sent.get("purpose") or "")[:MAX_REASON]
    login = _login_url(request, request.url.path if is_vote else f"{base_of(request)}/")
    response = page(request, "logged_out.html", 401, login=login, written=written)
    if is_vote and written:
        response.set_cookie(KEPT_REASON, quote(written, safe=""), KEPT_SECONDS, path=request.url.path, httponly=True)
    return response


@app.exception_handler(RequestValidationError)
def misunderstand(request: Request, error: RequestValidationError) -> Response:
    return page(request, "problem.html", 400, problem="This is not a request that the page makes. Reload it.")


@app.exception_handler(CampusgateError)
def explain(request: Request, error: CampusgateError) -> Response:
    status = 403 if isinstance(error, NotForYou) else 409 if isinstance(error, Refused | BadInput) else 503
    return page(request, "problem.html", status, problem=str(error))


def _review(
    request: Request,
    service: ReviewService,
    id: str,
    status: int = 200,
    error: str = "",
    reason: str = "",
    until: date | None = None,
) -> Response:
    view = service.review(id)
    form = {
        "token": form_token(service.workspace, service.user, id),
        "error": error,
        "reason": reason,
        "until": until or "",
        "most": MAX_REASON,
    }
    release = Release(id, service.workspace)
    spec = None
    with suppress(Refused):  # A damaged spec must not hide the release's state and votes.
        spec = release.spec
    shown: dict[str, Any] = {"user": service.user, "view": view, "form": form}
    shown["asked"] = what_was_asked(spec) if spec else ""
    shown["may_copy"] = view.may_copy and spec and spec.dataset  # The form cannot name files of a spec's own.
    if view.sees_all:
        response = page(request, "review.html", status, **shown)
    else:
        shown |= request_pages.progress(release, spec, service.user, view)
        response = page(request, "request.html", status, **shown)
    # A reviewer may be writing a reason, which a reload would lose.
    if request.method == "GET" and view.record.is_pending and (view.obstacles["reject"] or not view.sees_all):
        is_at_work = view.status.name in {"checking", "approved", "delivering"}
        response.headers["Refresh"] = str(RELOAD_SECONDS if is_at_work else IDLE_RELOAD_SECONDS)
    return response


def _audit(request: Request, user: str, wanted: AuditFilter, download: bool = False) -> Response:
    with withholding_values():
        service = ReviewService(Workspace(), user)
        found = service.audit(*wanted)
        if download and not found.student_unknown:  # An empty file would say that nothing was disclosed.
            saved_as = {"Content-Disposition": 'attachment; filename="audit.csv"'}
            return Response(found.as_csv(), headers=HEADERS | saved_as, media_type="text/csv")
        token = form_token(service.workspace, user, "the audit")
        return page(request, "audit.html", audit=found, wanted=wanted, recipients=service.recipients(), token=token)


def _login_url(request: Request, back_to: str) -> str:
    airflow = base_of(request).rpartition("/")[0]
    return f"{airflow}/api/v2/auth/login?{urlencode({'next': back_to})}"

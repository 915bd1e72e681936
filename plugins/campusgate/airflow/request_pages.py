"""The requesters' pages: asking, and following, copying, withdrawing or saving a request."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse

from campusgate.airflow import request_runs
from campusgate.airflow.logins import User, check_same_site, form_token
from campusgate.airflow.requests import run_key_of
from campusgate.airflow.responses import HEADERS, base_of, page
from campusgate.config import Spec
from campusgate.errors import BadInput, Refused, withholding_values
from campusgate.ledger.events import Interrupted
from campusgate.releases.approval.review_service import NotForYou, Review, ReviewService
from campusgate.releases.asking.answers import MOST_CHARACTERS, Answers, typed
from campusgate.releases.asking.progress import gate_notices, news
from campusgate.releases.asking.request_service import Copy, RequestService
from campusgate.releases.release import Release
from campusgate.storage import digest
from campusgate.workspace import Workspace

NEW = "new request"  # what the form's token is for; no release has such an id
CHOICES = ("dataset", "recipient", "kind", "variant")

router = APIRouter()


async def _answers(request: Request) -> Answers:
    async with request.form(max_files=0) as sent:
        return {name: [str(value) for value in sent.getlist(name)] for name in sent}


@router.get("/new")
def choose(request: Request, user: User) -> Response:
    """The first step: the dataset, the recipient and the kind of answer."""
    with withholding_values():
        return page(request, "new_request.html", service=_service(user), chosen={}, error="")


@router.get("/new/details")
def details(request: Request, user: User) -> Response:
    """The second step: the kind's own questions."""
    chosen = {name: request.query_params.get(name, "") for name in CHOICES}
    with withholding_values():
        service = _service(user)
        try:
            form = service.form(**chosen)
        except BadInput as error:
            return page(request, "new_request.html", 409, service=service, chosen=chosen, error=str(error))
        return _details(request, service, Copy(form, {}))


@router.post("/new")
def ask(request: Request, user: User, answers: Annotated[Answers, Depends(_answers)]) -> Response:
    """Record the request and start its run, or show the form again with what is wrong."""
    check_same_site(request, typed(answers, "token"), form_token(Workspace(), user, NEW))
    with withholding_values():
        service = _service(user)
        form = service.form(*(typed(answers, name) for name in CHOICES))
        try:
            spec = service.spec(form, answers)
            request_runs.require_dag()
            # The same form, sent twice, is one run and one release.
            run_id = "request_" + service.workspace.derive("request", typed(answers, "nonce"), digest(spec)).hex()[:20]
            release = service.request(spec, run_key_of(run_id))
        except (BadInput, Refused) as error:
            return _details(request, service, Copy(form, answers), form.reworded(str(error)))
        try:
            request_runs.start_run(run_id, user)
        except Exception:
            # Otherwise its page would say for ever that it is being checked.
            if release.state == "checking":
                release.record_event(Interrupted(why="Airflow could not start its run."))
            raise
    return RedirectResponse(f"{base_of(request)}/releases/{release.id}", 303, HEADERS)


@router.get("/releases/{id}/copy")
def copy(request: Request, user: User, id: str, unchanged: bool = False) -> Response:
    """The form, filled in from an earlier request. If that was blocked, its remedy is followed, unless `unchanged`."""
    with withholding_values():
        release = ReviewService(Workspace(), user).release(id)
        service = _service(user)
        return _details(request, service, service.copy(release, remedied=not unchanged))


@router.get("/releases/{id}/spec")
def save(user: User, id: str) -> Response:
    """The request as a spec's file."""
    with withholding_values():
        release = ReviewService(Workspace(), user).release(id)
        text = RequestService(Workspace(), user).spec_file(release)
        saved_as = {"Content-Disposition": f'attachment; filename="{release.spec.name}.yml"'}
    return Response(text, headers=HEADERS | saved_as, media_type="application/yaml")


@router.post("/releases/{id}/withdraw")
def withdraw(request: Request, user: User, id: str, token: Annotated[str, Form()] = "") -> Response:
    """Take back the user's own request."""
    check_same_site(request, token, form_token(Workspace(), user, id))
    with withholding_values():
        ReviewService(Workspace(), user).withdraw(id)
    return RedirectResponse(f"{base_of(request)}/releases/{id}", 303, HEADERS)


def progress(release: Release, spec: Spec | None, user: str, view: Review) -> dict[str, Any]:
    """What only a requester's page shows. A remedy names the form's own questions, if the form can hold the request."""
    reworded: Callable[[str], str] = str
    if view.record.state in {"blocked", "outdated"} and view.may_copy:
        with suppress(BadInput, Refused):
            reworded = RequestService(release.workspace, user).form_of(release).reworded
    record = view.record
    return {"news": news(record, spec, view.status), "gates": gate_notices(record, spec), "reworded": reworded}


def _service(user: str) -> RequestService:
    service = RequestService(Workspace(), user)
    if not service.datasets:
        raise NotForYou(user)
    return service


def _details(request: Request, service: RequestService, filled: Copy, error: str = "") -> Response:
    return page(
        request,
        "request_details.html",
        409 if error else 200,
        filled=filled,
        error=error,
        token=form_token(service.workspace, service.user, NEW),
        nonce=secrets.token_hex(8),
        most=MOST_CHARACTERS,
    )

"""What every route shares: the check of the caller's role in a study, and the format of errors."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.generics import GenericAPIView
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import exception_handler

from sidewise.errors import InputError
from studies.access import membership
from studies.models import Member, Role, Study

_CODES = {400: "invalid", 401: "not_authenticated", 403: "forbidden", 404: "not_found", 429: "throttled"}


class InStudy(GenericAPIView[Any]):
    write_role = Role.EDITOR

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        _ = self.member  # so that no route can forget to ask

    @cached_property
    def member(self) -> Member:
        role = Role.VIEWER if self.request.method in SAFE_METHODS else self.write_role
        return membership(self.request.user.pk, self.kwargs["study"], role)

    @property
    def study(self) -> Study:
        return self.member.study


def handle_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InputError):
        error = exceptions.ParseError(str(error))
    elif isinstance(error, RecursionError):
        error = exceptions.ParseError("The request is nested too deeply.")
    response = exception_handler(error, context)
    if response is not None:
        fields = {}
        if isinstance(error, exceptions.ValidationError):
            listed = response.data if isinstance(response.data, dict) else {"non_field_errors": response.data}
            fields = {name: _messages(found) for name, found in listed.items()}
            message = " ".join(f"{name}: {' '.join(found)}" for name, found in fields.items())
        else:
            message = str(response.data["detail"])
        response.data = error_body(response.status_code, message, fields)
    return response


def _messages(found: Any) -> list[str]:
    nested = found.values() if isinstance(found, dict) else found if isinstance(found, list) else None
    return [str(found)] if nested is None else [message for each in nested for message in _messages(each)]


def error_body(status: int, message: str, fields: dict[str, list[str]]) -> dict[str, Any]:
    return {"error": {"code": _CODES.get(status, "not_supported"), "message": message, "fields": fields}}


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse(
        error_body(404, "There is no such route. Every route ends in a slash.", {}), status=404
    )

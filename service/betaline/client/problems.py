"""The service's problems as exceptions, and its warnings as Python's."""

import inspect
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import httpx

from betaline.client.generated.replies import ProblemPlace
from betaline.terminal import printable


class ServiceError(Exception):
    """A request was refused, or failed. `code` says why, and `errors` lists the fields, columns and rows at fault."""

    def __init__(
        self,
        code: str,
        detail: str,
        status: int | None = None,
        errors: Sequence[ProblemPlace] = (),
        request_id: str | None = None,
    ) -> None:
        super().__init__(code, detail, status, errors, request_id)
        self.code = code
        self.detail = detail
        self.status = status
        self.errors = list(errors)
        self.request_id = request_id

    def __str__(self) -> str:
        lines = [f"{self.detail} [{self.code}]"]
        if len(self.errors) > 1 or self.code == "strict_warnings":  # otherwise the detail has said it all
            lines += [f"  {_place_name(place)}: {place.message}" for place in self.errors]
        return "\n".join(map(printable, lines))

    @classmethod
    def of_problem(cls, problem: Mapping[str, Any], request_id: str | None = None) -> Self:
        places = [ProblemPlace(place) for place in problem["errors"]]
        return cls(problem["code"], problem["detail"], problem["status"], places, request_id)

    @classmethod
    def of_response(cls, response: httpx.Response) -> Self:
        request_id = response.headers.get("x-request-id")
        try:
            document = response.json()
        except ValueError:
            document = None
        match document:
            case {"code": str(), "detail": str(), "status": int(), "errors": list()}:
                return cls.of_problem(document, request_id)
            case {"error": str(detail)}:  # the Open Inference Protocol's errors have no code
                return cls("http_error", detail, response.status_code, request_id=request_id)
        detail = f"The server answered {response.status_code} {response.reason_phrase}."
        error = cls("http_error", detail, response.status_code, request_id=request_id)
        error.add_note("That answer is not Betaline's. Check the address, and any proxy in front of the server.")
        return error


class UnreachableError(ServiceError):
    """No answer came, so `status` is None. The `code` is `unreachable`, `connection_lost` or `timeout`."""


def _place_name(place: ProblemPlace) -> str | None:
    return ", ".join(f"{key} {place[key]}" for key in ("row", "column") if place[key] is not None) or place.field


class ServiceWarning(UserWarning):
    """The answer stands, but you should know this about it. Its text starts with its `code`, for filters to match."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return printable(f"{self.code}: {self.message}")


@dataclass(frozen=True)
class CallSite:
    """The line that called the client. It is noted at once, since a task has lost it by the time an answer comes."""

    filename: str
    line: int
    module_globals: dict[str, Any]

    @classmethod
    def of_caller(cls) -> Self:
        """The line that called the function that calls this one."""
        frame = inspect.currentframe()
        assert frame and frame.f_back
        caller = frame.f_back.f_back or frame.f_back
        return cls(caller.f_code.co_filename, caller.f_lineno, caller.f_globals)

    def warn(self, cautions: Iterable[Mapping[str, str]]) -> None:
        for caution in cautions:
            warnings.warn_explicit(
                ServiceWarning(caution["code"], caution["message"]),
                ServiceWarning,
                self.filename,
                self.line,
                self.module_globals.get("__name__", "<unknown>"),
                self.module_globals.setdefault("__warningregistry__", {}),
            )

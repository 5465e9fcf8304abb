"""Refusals. The rule that raises one is written once; admin, API and command line each show it their own way."""

from typing import NamedTuple


class Problem(NamedTuple):
    field: str  # as the API spells it, such as "models.0.modelIdentifier"; empty for the request as a whole
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class Refused(Exception):
    status = 400
    code = "invalid_request"

    def __init__(self, message: str, field: str = "", *, problems: list[Problem] | None = None) -> None:
        super().__init__(message)
        self.problems = problems or [Problem(field, message)]


class Forbidden(Refused):
    status = 403
    code = "forbidden"


class Conflict(Refused):
    status = 409
    code = "conflict"


class TooLarge(Refused):
    status = 413
    code = "too_large"

"""Routes without fields of their own refuse unknown query parameters like any other."""

from starlette.requests import Request

from betaline.schemas.common import Fields


class _Format(Fields):
    format: str | None = None


async def only_format(request: Request) -> None:
    _Format.model_validate(dict(request.query_params))


async def no_query(request: Request) -> None:
    Fields.model_validate(dict(request.query_params))

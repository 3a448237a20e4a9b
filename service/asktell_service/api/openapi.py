"""The API's description: what all routes share, and the page that shows it."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse

from asktell_service.api.problems import MEDIA_TYPE, Problem

_PROBLEMS = {
    "400": "The request is malformed.",
    "401": "The token is missing or unknown.",
    "403": "The caller may not do this.",
    "404": "Something named in the request does not exist.",
    "409": "The request conflicts with what is stored.",
    "413": "The body is too large.",
    "415": "The body has the wrong content type.",
    "422": "A field is invalid, or past a limit.",
    "503": "The database is away or the server is busy. Retry after `Retry-After` seconds.",
}
_ONLY_WITH_A_BODY = {"400", "413", "415"}
_PUBLIC = {"/healthz", "/readyz"}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat of a request that wrote gets the first reply, and writes nothing.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}


def add_docs(app: FastAPI) -> None:
    """Every address is relative, so the page works under whatever prefix a proxy strips."""

    async def page(_: Request) -> Response:
        return get_swagger_ui_html(
            openapi_url="docs/openapi.json",
            title=app.title,
            swagger_js_url="static-offline-docs/swagger-ui-bundle.js",
            swagger_css_url="static-offline-docs/swagger-ui.css",
            swagger_favicon_url="static-offline-docs/favicon.png",
        )

    async def description(_: Request) -> Response:
        # Not in /openapi.json: a client generated from a saved copy has nothing to resolve it by.
        return JSONResponse(app.openapi() | {"servers": [{"url": ".."}]})

    app.add_route("/docs", page, include_in_schema=False)
    app.add_route("/docs/openapi.json", description, include_in_schema=False)


def complete(schema: dict[str, Any]) -> None:
    """Add tokens, idempotency keys and problems to FastAPI's schema."""
    components = schema["components"]
    components["schemas"]["Problem"] = Problem.model_json_schema()
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            statuses = {"503"} if path in _PUBLIC else set(_PROBLEMS)
            if "requestBody" not in operation:
                statuses -= _ONLY_WITH_A_BODY
            for status in sorted(statuses):
                operation["responses"][status] = {
                    "description": _PROBLEMS[status],
                    "content": content,
                }
            if path not in _PUBLIC:
                operation["security"] = [{"token": []}]
            if method in ("post", "patch"):
                operation.setdefault("parameters", []).append(_IDEMPOTENCY_KEY)

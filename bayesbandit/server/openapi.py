"""The OpenAPI description of a survey's calls, with the study's own group columns."""

from typing import Any

from bayesbandit.field.ledger.dispositions import OUTCOMES, REVOKING
from bayesbandit.field.live.requests import MAX_ID_LENGTH, GroupFinder
from bayesbandit.version import __version__

type Schema = dict[str, Any]

_CASE_ID = {"case_id": {"type": "string", "maxLength": MAX_ID_LENGTH}}
_ERRORS = {"400": "A field is wrong.", "401": "The key is wrong.", "503": "Try again."}


def describe(groups: GroupFinder) -> Schema:
    levels = {
        name: {"type": "string", "enum": known}
        for name, known in zip(groups.columns, groups.levels, strict=True)
    }
    offers = _call(
        "Answer an arrival. A stored id always gets the same answer.",
        _object(_CASE_ID | levels, {"test": {"type": "boolean"}}),
        {
            "status": {"enum": ["offered", "full", "paused", "closed"]},
            "promised": {"type": ["number", "null"]},
            "promised_text": {"type": ["string", "null"], "examples": ["2.50"]},
            "probability": {"type": ["number", "null"]},
            "name": {"type": ["string", "null"]},
        },
    )
    outcomes = _call(
        "Report an outcome. A repeat changes nothing.",
        _object(
            _CASE_ID | {"outcome": {"type": "string", "examples": [*OUTCOMES[::-1], *REVOKING]}},
            {"at": {"type": "string", "format": "date-time"}},
        ),
        {"counts": {"type": "boolean", "description": "Whether it has a complete that is owed."}},
    )
    health = {"get": {"security": [], "responses": {"200": {"description": "Ready."}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "bayesbandit", "version": __version__},
        "paths": {"/offers": offers, "/outcomes": outcomes, "/health": health},
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}],
    }


def _object(required: Schema, optional: Schema) -> Schema:
    return {"type": "object", "properties": optional | required, "required": list(required)}


def _call(summary: str, body: Schema, reply: Schema) -> Schema:
    def response(description: str, fields: Schema) -> Schema:
        content = {"application/json": {"schema": _object(fields, {})}}
        return {"description": description, "content": content}

    kinds = ("application/json", "application/x-www-form-urlencoded")
    errors = {code: response(text, {"error": {"type": "string"}}) for code, text in _ERRORS.items()}
    operation = {
        "summary": summary,
        "requestBody": {"required": True, "content": {kind: {"schema": body} for kind in kinds}},
        "responses": {"200": response("It is on disk.", _CASE_ID | reply), **errors},
    }
    return {"post": operation}

"""GitHub's published schemas: check a request against them, and make answers and payloads that meet them."""

import json
import re
from functools import cache

import jsonschema

from tests.support.tools import cached

_PLAIN = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": [], "null": None}


@cache
def _document(name):
    def modern(node):
        """OpenAPI 3.0 has `nullable`, which JSON Schema does not."""
        if node.pop("nullable", None) is True and "type" in node:
            node["type"] = [node["type"], "null"]
            node.get("enum", []).append(None)
        return node

    return json.loads(cached(f"files/github-{name}.json").read_text(), object_hook=modern)


def _follow(document, node):
    while "$ref" in node:
        section, name = node["$ref"].split("/")[2:]
        node = document["components"][section][name]
    return node


def _validate(document, schema, value):
    jsonschema.Draft202012Validator({**schema, "components": document["components"]}).validate(value)


def _filled(document, schema, given=...):
    """`given`, with a plain value for all else that the schema requires."""
    schema = _follow(document, schema)
    if given is None:
        return None
    if parts := schema.get("allOf"):
        parts = [_follow(document, it) for it in parts]
        if len(parts) == 1:
            return _filled(document, parts[0], given)
        merged = {
            "required": [name for it in parts for name in it.get("required", [])],
            "properties": {name: own for it in parts for name, own in it.get("properties", {}).items()},
        }
        return _filled(document, merged, given)
    if (choices := schema.get("oneOf") or schema.get("anyOf")) and "properties" not in schema:
        return _filled(document, choices[0], given)
    kinds = schema.get("type", "object")
    kind = kinds if isinstance(kinds, str) else "null" if given is ... and "null" in kinds else kinds[0]
    if isinstance(given, list):
        return [_filled(document, schema["items"], item) for item in given]
    if kind != "object":
        return (
            given if given is not ... else None if kind == "null" else schema.get("enum", [_PLAIN[kind]])[0]
        )
    given, properties = {} if given is ... else given, schema.get("properties", {})
    assert given.keys() <= properties.keys(), f"GitHub has no {given.keys() - properties.keys()}"
    names = [*schema.get("required", []), *given]
    return {name: _filled(document, properties.get(name, {}), given.get(name, ...)) for name in names}


def check_request(method, path, query, body):
    """Returns a function that makes the answer whole, and checks it too."""
    document = _document("api")
    templates = [it for it in document["paths"] if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", it), path)]
    operations = [
        document["paths"][it].get(method.lower()) for it in sorted(templates, key=lambda it: it.count("{"))
    ]
    operation = next(filter(None, operations))
    parameters = {it["name"]: it for it in (_follow(document, it) for it in operation.get("parameters", []))}
    for name, value in query.items():
        _validate(document, parameters[name]["schema"], int(value) if value.isdigit() else value)
    if body is not None:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        _validate(document, schema, body)
        assert body.keys() <= schema["properties"].keys()

    def answer(status, content):
        schema = _follow(document, operation["responses"][str(status)])["content"]["application/json"][
            "schema"
        ]
        _validate(document, schema, whole := _filled(document, schema, content))
        return status, whole

    return answer


def webhook_payload(name, **given):
    document = _document("webhooks")
    schema = document["webhooks"][name]["post"]["requestBody"]["content"]["application/json"]["schema"]
    _validate(document, schema, payload := _filled(document, schema, given))
    return payload

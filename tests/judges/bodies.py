"""Google's discovery documents as a judge of requests and replies."""

import base64
import json
import re
from datetime import datetime
from functools import cache
from importlib.resources import files

_APIS = ("bigquery.v2", "datalineage.v1", "pubsub.v1", "sheets.v4")
# Google's own client libraries send these, although no document lists them for every method.
_ADDED_BY_CLIENTS = ("$alt", "projection", "upload_id")
_JSON_TYPES = {"string": str, "boolean": bool, "integer": int, "number": (int, float)}
_FORMATS = {
    "int64": int,
    "uint64": int,
    "byte": lambda text: base64.b64decode(text, altchars="-_"),
    "google-datetime": datetime.fromisoformat,
    "date-time": datetime.fromisoformat,
}


def judge_call(method, path, arguments, request, reply):
    """What in a call does not fit Google's description of it."""
    # A resumable upload goes on by PUT, and then answers as the POST that began it.
    found = _find("POST" if "upload_id" in arguments else method, path.removeprefix("/upload"))
    if found is None:
        return [f"{method} {path} is in no discovery document"]
    document, described = found
    known = {*described.get("parameters", ()), *document["parameters"], *_ADDED_BY_CLIENTS}
    problems = [f"unknown parameter {name}" for name in arguments if name not in known]
    for side, body in (("request", request), ("response", reply)):
        # A streaming method answers with an array of its response.
        for each in body if isinstance(body, list) else [body]:
            if each:
                problems += _misfits(each, described.get(side, {}), document["schemas"], side)
    return [f"{described['id']}: {problem}" for problem in problems]


def _find(method, path):
    matches = [each for each in _methods()[method] if each[0].fullmatch(path)]
    return matches[0][1:] if matches else None


@cache
def _methods():
    by_verb = {verb: [] for verb in ("GET", "POST", "PUT", "PATCH", "DELETE")}

    def collect(document, resource):
        for method in resource.get("methods", {}).values():
            path = f"/{document['servicePath']}{method.get('flatPath', method['path'])}"
            pattern = re.sub(r"\{\+?\w+\}", "[^/]+", path.replace("{range}", ".+"))
            by_verb[method["httpMethod"]].append((re.compile(pattern), document, method))
        for child in resource.get("resources", {}).values():
            collect(document, child)

    for api in _APIS:
        source = files("googleapiclient") / "discovery_cache" / "documents" / f"{api}.json"
        document = json.loads(source.read_text(encoding="utf-8"))
        collect(document, document)
    # `topics/T:publish` also fits the pattern of plain `topics/T`.
    return {verb: sorted(m, key=lambda each: -len(each[0].pattern)) for verb, m in by_verb.items()}


def _misfits(value, schema, schemas, where):
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    kind = schema.get("type", "object")
    if value is None or kind == "any":
        return
    if kind == "object" and isinstance(value, dict):
        for key, member in value.items():
            described = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
            if described:
                yield from _misfits(member, described, schemas, f"{where}.{key}")
            else:
                yield f"{where} has no field {key}"
    elif kind == "array" and isinstance(value, list):
        for item in value[:100]:
            yield from _misfits(item, schema["items"], schemas, f"{where}[]")
    elif schema.get("format") == "int32" and where.startswith("request") and str(value).isdecimal():
        return  # Google's client sends some as text, which proto3's JSON takes
    elif not _fits(value, schema):
        expected = schema.get("enum") or schema.get("format", kind)
        yield f"{where} is {value!r:.80}, expected {expected}"


def _fits(value, schema):
    # In a request, proto3's JSON also takes a number for an enum or for a 64-bit integer.
    numbers_too = "enum" in schema or schema.get("format") in ("int64", "uint64")
    if type(value) is int and numbers_too:
        return "enum" not in schema or 0 <= value < len(schema["enum"])
    if not isinstance(value, _JSON_TYPES.get(schema.get("type"), ())):
        return False
    try:
        _FORMATS.get(schema.get("format"), str)(value)
    except ValueError:
        return False
    return value in schema.get("enum", [value])

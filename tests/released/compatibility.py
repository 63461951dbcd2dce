"""Finds what a new interface breaks for code that was written against an old one."""

import math
import re

_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")


def breaks(old, new):
    """Both map names to what each ``takes`` and ``gives``, as JSON schemas with no references."""
    found = []
    for name, promised in old.items():
        if name not in new:
            found.append(f"{name} is gone")
            continue
        for side, schema in promised.items():
            found += _compare(
                schema, new[name].get(side, {"type": "nothing"}), side == "takes", f"{name} {side}"
            )
    return found


def routes(document):
    """An OpenAPI document in the form that ``breaks`` compares, without the names of its components."""

    def resolve(value):
        if isinstance(value, list):
            return [resolve(item) for item in value]
        if not isinstance(value, dict):
            return value
        resolved = {name: resolve(item) for name, item in value.items() if name != "$ref"}
        if "$ref" in value:
            return resolve(document["components"]["schemas"][value["$ref"].rpartition("/")[2]]) | resolved
        return resolved

    described = {}
    for path, operations in resolve(document["paths"]).items():
        for method, operation in operations.items():
            name = f"{method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"
            described[name] = {"takes": _request(path, operation)}
            for status, response in operation["responses"].items():
                for media, content in response.get("content", {}).items():
                    described[f"{name} {status} {media}"] = {"gives": content.get("schema", {})}
    return described


def _request(path, operation):
    properties, required = {}, []
    in_path = re.findall(r"{([^}]*)}", path)
    for parameter in operation.get("parameters", []):
        place, name = parameter["in"], parameter["name"]
        name = name.lower() if place == "header" else name
        label = f"{place} {in_path.index(name) if place == 'path' else name}"
        properties[label] = parameter["schema"]
        required += [label] if parameter.get("required") else []
    body = operation.get("requestBody", {})
    for media, content in body.get("content", {}).items():
        properties[f"body {media}"] = content["schema"]
        required += [f"body {media}"] if body.get("required") else []
    return {"type": "object", "properties": properties, "required": required}


def _variants(schema):
    if union := schema.get("anyOf") or schema.get("oneOf"):
        return [variant for member in union for variant in _variants(member)]
    return [schema | {"enum": [schema["const"]]} if "const" in schema else schema]


def _compare(old, new, is_input, where):
    if is_input:
        for key in ("default", "position", "kind"):
            if old.get(key) is not None and new.get(key) != old[key]:
                yield f"{where}: {key} was {old[key]!r} and is {new.get(key)!r}"
        if old.get("default", ...) is None and new.get("default") is not None:
            yield f"{where}: has the new default {new['default']!r}"
    olds, news = _variants(old), _variants(new)
    for before in olds:
        attempts = [
            list(_compare_variant(before, after, is_input, where))
            for after in news
            if after.get("type") == before.get("type") or (is_input and _is_wider(before, after))
        ]
        yield from min(attempts, key=len, default=[f"{where}: is no longer {before.get('type', 'any type')}"])
    known = {before.get("type") for before in olds}
    if not is_input and None not in known:
        for kind in {after.get("type") for after in news} - known:
            yield f"{where}: may now be {kind or 'any type'}"


def _is_wider(old, new):
    return "type" not in new or (old.get("type"), new["type"]) in (("integer", "number"), ("int", "float"))


def _compare_variant(old, new, is_input, where):
    if "type" not in new and "enum" not in new:
        return
    if "enum" in new and (is_input or "enum" in old):
        for value in old.get("enum", ["any value"]):
            if value not in new["enum"]:
                yield f"{where}: no longer has {value!r}"
    for name, schema in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from _compare(schema, new["properties"][name], is_input, f"{where}.{name}")
        else:
            yield f"{where}.{name} is gone"
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict):
            inner = new.get(key, {})
            yield from _compare(old[key], inner if isinstance(inner, dict) else {}, is_input, f"{where}[]")
    was_required, is_required = set(old.get("required", [])), set(new.get("required", []))
    if is_input:
        yield from (f"{where}.{name} is now required" for name in is_required - was_required)
        yield from (f"{where}: {key} is stricter" for key in _stricter(old, new))
    else:
        yield from (f"{where}.{name} may now be absent" for name in was_required - is_required)
        if "format" in old and old["format"] != new.get("format"):
            yield f"{where}: is no longer a {old['format']}"


def _stricter(old, new):
    yield from (key for key in _UPPER_BOUNDS if new.get(key, math.inf) < old.get(key, math.inf))
    yield from (key for key in _LOWER_BOUNDS if new.get(key, -math.inf) > old.get(key, -math.inf))
    yield from (key for key in ("pattern", "format") if key in new and new[key] != old.get(key))
    if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
        yield "additionalProperties"

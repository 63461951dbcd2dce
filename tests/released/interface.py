"""
Describes the installed package's public interface. Types and lists of parameters become JSON schemas, so
that one comparison serves routes, commands, tools and Python alike.
"""

import dataclasses
import inspect
import re
import sys
import types
import typing
from collections import defaultdict

from airflow.cli.cli_config import GroupCommand
from pydantic_ai import FunctionToolset

import airflow_agent_memory
from airflow_agent_memory.get_provider_info import get_provider_info
from tests.released.stored import imported

_PACKAGE = airflow_agent_memory.__name__


def openapi(api):
    return api("admin").get("/api/v1/settings/agent/openapi.json").raise_for_status().json()


def settings():
    return {
        f"{section}.{name}": {field: option[field] for field in ("type", "default", "sensitive")}
        for section, contents in get_provider_info()["config"].items()
        for name, option in contents["options"].items()
    }


def commands():
    return dict(_commands(one for path in get_provider_info()["cli"] for one in imported(path)()))


def tools():
    toolsets = []
    airflow_agent_memory.AgentMemory(agent="scout").get_toolset().apply(toolsets.append)
    return {
        name: {"takes": tool.function_schema.json_schema}
        for toolset in toolsets
        if isinstance(toolset, FunctionToolset)
        for name, tool in toolset.tools.items()
    }


def python():
    described = {}
    for name in airflow_agent_memory.__all__:
        exported = getattr(airflow_agent_memory, name)
        described |= (
            dict(_class(name, exported)) if inspect.isclass(exported) else {name: _function(exported)}
        )
    info = get_provider_info()
    for decorator in info["task-decorators"]:
        described[f"@task.{decorator['name']}"] = {
            "takes": _function(imported(decorator["class-name"]))["takes"]
        }
    for plugin in (imported(one["plugin-class"]) for one in info["plugins"]):
        described |= {f"macros.{plugin.name}.{macro.__name__}": _function(macro) for macro in plugin.macros}
    return described | {f"connection type {one['connection-type']}": {} for one in info["connection-types"]}


def _commands(group, prefix=""):
    for command in group:
        if isinstance(command, GroupCommand):
            yield from _commands(command.subcommands, f"{prefix}{command.name} ")
        else:
            yield prefix + command.name, {"takes": _arguments(command.args)}


def _arguments(arguments):
    properties, required, position = {}, [], 0
    for argument in arguments:
        options = argument.kwargs
        schema = {"default": options.get("default"), "kind": [options.get("action"), options.get("nargs")]}
        if choices := options.get("choices"):
            schema["enum"] = list(choices)
        is_positional = not argument.flags[0].startswith("-")
        names = [f"argument {position}"] if is_positional else argument.flags
        position += is_positional
        properties |= dict.fromkeys(names, schema)
        if options.get("required") or (is_positional and options.get("nargs") not in ("?", "*")):
            required += names
    return {"type": "object", "properties": properties, "required": required}


def _class(name, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith(_PACKAGE)]
    theirs = [base for base in cls.__mro__ if base not in ours]
    yield name, _function(cls.__init__, cls.__doc__) if inspect.isfunction(cls.__init__) else {}
    if issubclass(cls, Exception):
        yield f"{name} is an Exception", {}
    for field in getattr(cls, "template_fields", ()):
        if not any(field in getattr(base, "template_fields", ()) for base in theirs):
            yield f"{name}.{field} is templated", {}
    for member in sorted({member for base in ours for member in vars(base) if not member.startswith("_")}):
        value = getattr(cls, member)
        # An override's signature belongs to Airflow or pydantic-ai.
        is_override = any(hasattr(base, member) for base in theirs)
        if (
            inspect.isroutine(value)
            and not is_override
            and not (inspect.getdoc(value) or "").startswith("Internal")
        ):
            yield f"{name}.{member}", _function(value)


def _function(function, doc=None):
    internal = re.findall(r":param (\w+): Internal", doc or function.__doc__ or "")
    signature = inspect.signature(function)
    parameters = [one for one in signature.parameters.values() if one.name not in ("self", *internal)]
    properties, required = {}, []
    for position, parameter in enumerate(parameters):
        if stars := {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind):
            properties[stars] = {}
            continue
        schema = properties[parameter.name] = _schema(
            _resolve(parameter.annotation, function), is_result=False
        )
        if parameter.kind is not parameter.KEYWORD_ONLY:
            schema["position"] = position
        if parameter.default is parameter.empty:
            required.append(parameter.name)
        else:
            schema["default"] = repr(parameter.default)
    return {
        "takes": {"type": "object", "properties": properties, "required": required},
        "gives": _schema(_resolve(signature.return_annotation, function), is_result=True),
    }


def _resolve(annotation, owner):
    """A name that its module imports only for type checkers counts as ``Any``."""
    if not isinstance(annotation, str):
        return annotation
    names = vars(sys.modules["builtins"]) | vars(sys.modules["collections.abc"])
    names |= vars(sys.modules[owner.__module__])
    return eval(annotation, {}, defaultdict(lambda: typing.Any, names))


def _schema(annotation, is_result):
    """Our result classes are described by their fields, since their names are not exported."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in (typing.Any, object, inspect.Parameter.empty):
        return {}
    if annotation in (None, types.NoneType):
        return {"type": "null"}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_schema(one, is_result) for one in arguments]}
    if origin is typing.Literal:
        return {"type": "str", "enum": list(arguments)}
    if origin in (list, tuple):
        return {"type": origin.__name__, "items": _schema(arguments[0], is_result)}
    if dataclasses.is_dataclass(annotation):
        hints = typing.get_type_hints(annotation)
        fields = {name: _schema(hint, is_result) for name, hint in hints.items()}
        return {"type": "object", "properties": fields, "required": list(fields) if is_result else []}
    return {"type": (origin or annotation).__name__}

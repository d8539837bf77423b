"""Explain a validation error to the person who wrote the config file."""

import difflib
import re

import msgspec
from msgspec import inspect

from spamd.base.settings.schema import Settings

_PLAIN_TYPES: dict[type, str] = {
    inspect.BoolType: "true or false",
    inspect.StrType: "text in quotes",
    inspect.VarTupleType: "a list in square brackets",
    inspect.StructType: "a table of settings",
}
_REMOVED = {"web.password_file": "remove it, and make accounts with spamd operators add NAME"}


def complaint(error: msgspec.ValidationError) -> str:
    """The key, and what was expected of it."""
    problem, _, place = str(error).partition(" - at `$.")
    key = place.rstrip("`")
    kind, description = _kind_at(key)
    prefix = f"{key}." if key else ""
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", problem, re.DOTALL):
        name = prefix + unknown[1]
        return f"{name}: no such setting; {_REMOVED.get(name) or _suggestion(unknown[1], kind)}"
    if missing := re.fullmatch("Object missing required field `(.*)`", problem):
        return f"{prefix}{missing[1]}: missing, and it has no default"
    if isinstance(kind, inspect.LiteralType):
        description = " or ".join(f'"{value}"' for value in kind.values)
    description = description or _PLAIN_TYPES.get(type(kind), "")
    return f"{key}: expected {description}" if description else f"{key}: {problem}"


def _suggestion(name: str, section: inspect.Type) -> str:
    for table in msgspec.structs.fields(Settings):
        if name in table.type.__struct_fields__:
            return f"it belongs under [{table.name}]"
    assert isinstance(section, inspect.StructType)
    names = [field.name for field in section.fields]
    if close := difflib.get_close_matches(name, names, 1):
        return f"did you mean {close[0]}?"
    return f"expected one of {', '.join(names)}"


def _kind_at(key: str) -> tuple[inspect.Type, str]:
    kind, description = inspect.type_info(Settings), ""
    for step in re.findall(r"\w+", key):
        if isinstance(kind, inspect.StructType):
            kind = next(field.type for field in kind.fields if field.name == step)
        elif isinstance(kind, inspect.VarTupleType):
            kind = kind.item_type
        if isinstance(kind, inspect.UnionType):
            kind = next(t for t in kind.types if not isinstance(t, inspect.NoneType))
        description = ""
        if isinstance(kind, inspect.Metadata):
            description = (kind.extra_json_schema or {}).get("description", "")
            kind = kind.type
    return kind, description

"""Converts the Python values of a categorical parameter to JSON and back.

A study stores a readable JSON value for each choice: a list for a tuple, a name for a class. If
JSON loses a type, the specification has an `annotation`, which lists a tagged form of each choice.
Decoding a tagged form never unpickles data or calls a stored name, and imports only NumPy.
"""

import enum
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

Decoder = Callable[[dict[str, Any]], dict[str, Any]]

_MAX_LABEL_LENGTH = 200
_MAX_EXACT_INTEGER = 2**63
_COLLECTION_TYPES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_VALUE_DECODERS: dict[str, Callable[..., Any]] = {
    "int": int,
    "float": float,
    "complex": complex,
    "range": range,
    "path": Path,
    "bytes": bytes.fromhex,
}


def make_json_key(value: Any) -> str:
    """Returns the same string for values that are equal in JSON, where 1 is 1.0 but not true."""

    def parse_float(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    return json.dumps(json.loads(json.dumps(value), parse_float=parse_float), sort_keys=True)


def _is_json_scalar(value: Any) -> bool:
    if type(value) is int:
        return abs(value) < _MAX_EXACT_INTEGER
    return math.isfinite(value) if type(value) is float else type(value) in (str, bool, type(None))


def _find_reference(module_name: str, qualified_name: str) -> Any:
    """Returns an attribute of a module that is already imported. Raises AttributeError."""
    value: Any = sys.modules.get(module_name)
    for name in qualified_name.split("."):
        value = getattr(value, name)
    return value


def _get_reference(value: Any) -> list[str] | None:
    """Returns the module and the name of a class, function, enum member or module constant."""
    if isinstance(value, enum.Enum):
        name = f"{type(value).__qualname__}.{value.name}"
    else:
        name = getattr(value, "__qualname__", None) or repr(value).rpartition(".")[2]
    reference = [getattr(value, "__module__", None) or type(value).__module__, name]
    try:
        # The qualified name of a built-in function may have a prefix that is not an attribute.
        if hasattr(value, "__self__") or type(value).__name__ == "builtin_function_or_method":
            reference[1] = value.__name__
        return reference if _find_reference(*reference) is value else None
    except (AttributeError, TypeError):
        return None


def _format_label(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    name = getattr(value, "__name__", None)
    text = name if isinstance(name, str) else re.sub(r" at 0x[0-9a-f]+", "", repr(value))
    return " ".join(text.split())[:_MAX_LABEL_LENGTH]


def encode_value(value: Any) -> Any:
    """Returns the JSON value that a study stores for `value`."""
    if _is_json_scalar(value):
        return value
    if isinstance(value, str | int | float) and isinstance(value, enum.Enum):
        return encode_value(value.value)
    if isinstance(value, Mapping):
        keys = [encode_value(key) for key in value]
        names = [key if isinstance(key, str) else json.dumps(key) for key in keys]
        return dict(zip(names, map(encode_value, value.values()), strict=True))
    if isinstance(value, list | tuple | range):
        return [encode_value(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(encode_value, value), key=make_json_key)
    if hasattr(type(value), "tolist") and type(items := value.tolist()) is not type(value):
        return encode_value(items)
    return os.fspath(value) if isinstance(value, PurePath) else _format_label(value)


def _tag_value(value: Any) -> Any:
    """Returns a JSON scalar unchanged, and any other value as [tag, argument, ...]."""
    if _is_json_scalar(value):
        return value
    if type(value) in (int, float, complex):
        return [type(value).__name__, repr(value)]
    if type(value).__module__ == "numpy" and hasattr(value, "tolist") and value.dtype.kind != "O":
        return ["numpy", value.dtype.str, _tag_value(value.tolist())]
    if isinstance(value, dict):
        return ["dict", *([_tag_value(key), _tag_value(item)] for key, item in value.items())]
    for tag, collection_type in _COLLECTION_TYPES.items():
        if isinstance(value, collection_type):
            items = [_tag_value(item) for item in value]
            return [tag, *(sorted(items, key=json.dumps) if tag.endswith("set") else items)]
    if isinstance(value, range):
        return ["range", value.start, value.stop, value.step]
    if isinstance(value, PurePath):
        return ["path", os.fspath(value)]
    if isinstance(value, bytes):
        return ["bytes", value.hex()]
    return ["object", encode_value(value), *(_get_reference(value) or [])]


def _untag_value(tagged: Any) -> Any:
    """Inverts _tag_value(). An object that cannot be looked up by name stays its JSON value."""
    if not isinstance(tagged, list):
        return tagged
    tag, *arguments = tagged
    if tag in _COLLECTION_TYPES:
        return _COLLECTION_TYPES[tag](map(_untag_value, arguments))
    if tag in _VALUE_DECODERS:
        return _VALUE_DECODERS[tag](*arguments)
    if tag == "dict":
        return {_untag_value(key): _untag_value(item) for key, item in arguments}
    if tag == "numpy":
        import numpy

        return numpy.array(_untag_value(arguments[1]), arguments[0])[()]
    try:
        return _find_reference(*arguments[1:]) if arguments[1:] else arguments[0]
    except AttributeError:
        return arguments[0]


def encode_choices(choices: Iterable[Any]) -> list[Any]:
    """Returns a JSON value for each choice. Only duplicate choices have equal JSON values."""
    choices = list(choices)
    if all(type(choice) is str for choice in choices):
        return choices
    values = []
    choice_by_key: dict[str, Any] = {}
    for choice in choices:
        value = encode_value(choice)
        suffix = 1
        while not _is_duplicate(choice_by_key.setdefault(make_json_key(value), choice), choice):
            value = _format_label(choice) + (f" #{suffix}" if suffix > 1 else "")
            suffix += 1
        values.append(value)
    return values


def _is_duplicate(first: Any, second: Any) -> bool:
    if first is second:
        return True
    tagged = json.dumps(_tag_value(first))
    return tagged == json.dumps(_tag_value(second)) and '["object"' not in tagged


def annotate_choices(choices: Iterable[Any]) -> list[Any] | None:
    """Returns the `annotation` for decode_choices(), or None if JSON preserves all choices."""
    choices = list(choices)
    is_preserved = all(map(_is_json_scalar, choices)) and encode_choices(choices) == choices
    return None if is_preserved else [_tag_value(choice) for choice in choices]


def decode_choices(spec: Mapping[str, Any]) -> list[Any]:
    """Returns the Python values of a stored specification's `values`."""
    annotation = spec.get("annotation")
    return list(map(_untag_value, annotation) if annotation else spec["values"])


def get_choice_spec(spec: Any) -> Mapping[str, Any] | None:
    """Returns the part of a parameter specification that has `values`, if any."""
    item = spec.get("item", spec) if isinstance(spec, Mapping) else None
    is_choice = isinstance(item, Mapping) and isinstance(item.get("values"), list | tuple)
    return item if is_choice else None


def make_decoder(space: Mapping[str, Any] | None, *, is_stored: bool = False) -> Decoder:
    """Returns a function that replaces the JSON values of a trial's parameters by the choices.

    `space` has the caller's choice objects, or JSON values with annotations if `is_stored`.
    """
    tables: dict[str, dict[str, Any]] = {}
    list_names = set()
    for name, spec in (space or {}).items():
        if (item := get_choice_spec(spec)) is None:
            continue
        choices = item["values"]
        if not (item.get("annotation") if is_stored else annotate_choices(choices)):
            continue
        keys = map(make_json_key, choices if is_stored else encode_choices(choices))
        tables[name] = dict(zip(keys, decode_choices(item) if is_stored else choices, strict=True))
        if item is not spec:
            list_names.add(name)

    def decode_value(name: str, value: Any) -> Any:
        table = tables[name]
        if name in list_names and isinstance(value, list):
            return [_copy_containers(table.get(make_json_key(item), item)) for item in value]
        return _copy_containers(table.get(make_json_key(value), value))

    return lambda params: params | {n: decode_value(n, params[n]) for n in tables if n in params}


def _copy_containers(value: Any) -> Any:
    """Keeps a trial that mutates a list or dictionary choice from affecting later trials."""
    if type(value) is dict:
        return {key: _copy_containers(item) for key, item in value.items()}
    return list(map(_copy_containers, value)) if type(value) is list else value

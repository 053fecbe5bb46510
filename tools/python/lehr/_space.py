"""Constructors for search space parameters. Each returns an entry of a study file's `space`.

All of them accept these options:
    start: The value in the first trial.
    when: Makes the parameter conditional. With {"solver": ["sgd"]} it is active only if `solver`
        is "sgd".
    was: The value to assume for trials that ran before the parameter was added.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack

Parameter = dict[str, Any]


class ParameterOptions(TypedDict, total=False):
    start: Any
    when: Mapping[str, object]
    was: Any


def Float(
    low: float,
    high: float,
    *,
    log: bool = False,
    step: float | None = None,
    **options: Unpack[ParameterOptions],
) -> Parameter:
    """A real parameter in the closed interval [low, high]."""
    step_entry = {} if step is None else {"step": step}
    return {"type": "float", "low": low, "high": high, "log": log, **step_entry, **options}


def Int(
    low: int,
    high: int,
    *,
    log: bool = False,
    step: int | None = None,
    **options: Unpack[ParameterOptions],
) -> Parameter:
    """An integer parameter in the closed interval [low, high]."""
    return Float(low, high, log=log, step=step, **options) | {"type": "int"}


def Choice(values: Iterable[object], **options: Unpack[ParameterOptions]) -> Parameter:
    """A categorical parameter: `values` are unordered, and may be any objects."""
    return {"type": "choice", "values": list(values), **options}


def Ordinal(values: Iterable[object], **options: Unpack[ParameterOptions]) -> Parameter:
    """An ordinal parameter: adjacent `values` are expected to give similar results."""
    return Choice(values, **options) | {"type": "ordinal"}


def List(
    item: Parameter, length: int | tuple[int, int] | str, **options: Unpack[ParameterOptions]
) -> Parameter:
    """A list parameter whose elements are described by `item`.

    `length` is a fixed length, a (min, max) pair, or the name of a list parameter of equal length.
    """
    length_spec = {"low": length[0], "high": length[1]} if isinstance(length, tuple) else length
    return {"type": "list", "length": length_spec, "item": item, **options}

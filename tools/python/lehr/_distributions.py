"""The distributions that the `suggest_*` methods request, and their parameter specifications."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from lehr._choices import annotate_choices, encode_choices


class FloatDistribution(NamedTuple):
    low: float
    high: float
    log: bool
    step: float | None


class IntDistribution(NamedTuple):
    low: int
    high: int
    log: bool
    step: int


class CategoricalDistribution(NamedTuple):
    choices: tuple[Any, ...]


Distribution = FloatDistribution | IntDistribution | CategoricalDistribution


def make_float_spec(low: float, high: float, step: float | None, log: bool) -> dict[str, Any]:
    spec: dict[str, Any] = {"type": "float", "low": float(low), "high": float(high)}
    if step is not None:
        spec["step"] = float(step)
    return spec | {"log": True} if log else spec


def make_int_spec(low: int, high: int, step: int, log: bool) -> dict[str, Any]:
    spec: dict[str, Any] = {"type": "int", "low": int(low), "high": int(high)}
    if step != 1:
        spec["step"] = int(step)
    return spec | {"log": True} if log else spec


def make_choice_spec(choices: Iterable[Any]) -> dict[str, Any]:
    """Returns a specification whose `values` have the order and the length of `choices`."""
    choices = list(choices)
    spec = {"type": "choice", "values": encode_choices(choices)}
    annotation = annotate_choices(choices)
    return spec if annotation is None else spec | {"annotation": annotation}

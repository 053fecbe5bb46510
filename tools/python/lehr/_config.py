"""Converts the arguments of tune() and Tuner to a study file."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from lehr._choices import annotate_choices, encode_choices, encode_value, get_choice_spec
from lehr._program import InputError
from lehr._space import Parameter

Direction = Literal["minimize", "maximize"]
#: The direction of the objective, or of each objective.
Goal = Direction | Sequence[Direction]


def make_study_config(
    space: Mapping[str, Parameter] | None,
    goal: Goal | None,
    metric: str | None,
    trials: int | None,
    time: str | float | None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Returns a study file without a program. `settings` are additional top-level keys."""
    config = {
        "objective": _make_objective(goal, metric),
        "budget": {"trials": trials, "time": time},
        "space": "dynamic",
        **(settings or {}),
    }
    if space is not None:
        if not isinstance(space, Mapping):
            raise InputError(f"space: is {space!r}; expected a dictionary of parameters, or None")
        config["space"] = {name: _encode_spec(space, name) for name in space}
        if annotations := _annotate_space(space):
            config["annotation"] = {"space": annotations}
    if isinstance(queue := config.get("queue"), list | tuple):
        config["queue"] = [_encode_point(space or {}, point) for point in queue]
    return config


def _get_direction_name(direction: object) -> object:
    """Accepts a StudyDirection of lehr or of Optuna."""
    return direction.name.lower() if isinstance(direction, enum.IntEnum) else direction


def _make_objective(goal: Goal | None, metric: str | None) -> object:
    if not isinstance(goal, list | tuple):
        return {"metric": metric, "goal": _get_direction_name(goal)}
    if len(goal) == 1:
        return {"metric": metric, "goal": _get_direction_name(goal[0])}
    if metric is not None:
        raise InputError(
            f"metric: names one objective, but goal has {len(goal)}; to name each of them, pass "
            'objective=[{"metric": ..., "goal": ...}, ...]'
        )
    names = map(_get_direction_name, goal)
    return [{"metric": f"value_{index}", "goal": name} for index, name in enumerate(names)]


def _annotate_space(space: Mapping[str, Parameter]) -> dict[str, Any]:
    """Returns the specifications that make_decoder() needs for a reopened study."""
    specs = {}
    for name, spec in space.items():
        item = get_choice_spec(spec)
        if item and (annotation := annotate_choices(item["values"])):
            stored = {"values": encode_choices(item["values"]), "annotation": annotation}
            specs[name] = stored if item is spec else {"item": stored}
    return specs


def _encode_parameter_value(spec: Any, value: Any) -> Any:
    item = get_choice_spec(spec)
    if item is None:
        return encode_value(value)
    if item is not spec and isinstance(value, list | tuple):
        return [_encode_parameter_value(item, element) for element in value]
    # As one more choice, a duplicate of a listed choice receives the same JSON value.
    *values, appended_value = encode_choices([*item["values"], value])
    return appended_value if appended_value in values else encode_value(value)


def _encode_point(space: Mapping[str, Parameter], point: Any) -> Any:
    if not isinstance(point, Mapping):
        return point
    return {name: _encode_parameter_value(space.get(name), value) for name, value in point.items()}


def _encode_spec(space: Mapping[str, Parameter], name: str) -> Any:
    """Encodes the choices in a specification. The runner reports an invalid specification."""
    spec = space[name]
    if not isinstance(spec, Mapping):
        return spec
    encoded = dict(spec)
    if item := get_choice_spec(spec):
        encoded_item = {**item, "values": encode_choices(item["values"])}
        encoded |= encoded_item if item is spec else {"item": encoded_item}
    for key in encoded.keys() & {"start", "was"}:
        encoded[key] = _encode_parameter_value(spec, spec[key])
    if isinstance(spec.get("when"), Mapping):
        encoded["when"] = {
            parent: _encode_condition(space.get(parent), values)
            for parent, values in spec["when"].items()
        }
    return encoded


def _encode_condition(parent_spec: Any, values: Any) -> Any:
    """`values` is one value of the parent parameter, or a collection of them."""
    choices = (get_choice_spec(parent_spec) or {}).get("values", [])
    is_collection = isinstance(values, list) or (
        isinstance(values, tuple) and not any(type(c) is tuple and c == values for c in choices)
    )
    if is_collection:
        return [_encode_parameter_value(parent_spec, value) for value in values]
    encoded = _encode_parameter_value(parent_spec, values)
    return [encoded] if isinstance(values, tuple) else encoded

"""Converts the parameters of a study's trials to Optuna's values and distributions."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from lehr._choices import decode_choices, make_json_key

Spec = Mapping[str, Any]
#: The values and the distributions of one trial, by parameter name.
OptunaParams = tuple[dict[str, Any], dict[str, BaseDistribution]]

#: Optuna's tolerance for a value on a grid, as a fraction of the step.
_STEP_TOLERANCE = 1e-8


def convert_params(
    trials: list[Mapping[str, Any]], space: Mapping[str, Spec]
) -> list[OptunaParams]:
    """Converts the JSON records `trials`. `space` is the declared search space, or empty.

    Optuna's storages require one type, one scale and one list of choices for each name, whereas
    in lehr these can change between trials. Each name therefore gets a type that fits all trials.
    """
    uses: dict[str, list[tuple[int, Any, Spec]]] = defaultdict(list)
    for index, trial in enumerate(trials):
        for name, value, spec in _iter_scalars(trial["params"], trial["distributions"] or space):
            uses[name].append((index, value, spec))
    results: list[OptunaParams] = [({}, {}) for _ in trials]
    for name, entries in uses.items():
        indices, values, specs = zip(*entries, strict=True)
        # A value can lack a specification, for example if its parameter was removed.
        default_spec = next(filter(None, specs), specs[0])
        specs = tuple(spec or default_spec for spec in specs)
        is_numeric = all("low" in spec for spec in specs) and all(
            type(value) in (int, float) for value in values
        )
        converted = (_convert_numbers if is_numeric else _convert_choices)(values, specs)
        for index, (value, distribution) in zip(indices, converted, strict=True):
            results[index][0][name] = value
            results[index][1][name] = distribution
    return results


def _iter_scalars(
    params: Mapping[str, Any], specs: Mapping[str, Spec]
) -> Iterator[tuple[str, Any, Spec]]:
    """Yields a list parameter as `len(NAME)`, `NAME[0]`, `NAME[1]`, and so on."""
    for name, value in params.items():
        spec = specs.get(name, {})
        if spec.get("type") != "list" or not isinstance(value, list):
            yield name, value, spec
            continue
        if isinstance(spec["length"], Mapping):
            yield f"len({name})", len(value), {"type": "int", **spec["length"]}
        for index, item in enumerate(value):
            yield f"{name}[{index}]", item, spec["item"]


def _convert_numbers(
    values: tuple[Any, ...], specs: tuple[Spec, ...]
) -> Iterator[tuple[Any, BaseDistribution]]:
    """Widens the range of a trial whose value is outside it, such as an excluded trial."""
    pairs = list(zip(values, specs, strict=True))
    is_integer = all(spec["type"] == "int" and value == int(value) for value, spec in pairs)
    is_log = all(spec.get("log") and value > 0 for value, spec in pairs)
    for value, spec in pairs:
        # Optuna compares an integer with the bounds after rounding it to a float.
        low, high = min(spec["low"], value, float(value)), max(spec["high"], value, float(value))
        step = None if is_log else spec.get("step")
        if step and abs((steps := (value - low) / step) - round(steps)) >= _STEP_TOLERANCE:
            step = None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Optuna warns if `high` is not on the grid.
            if is_integer:
                pair = int(value), IntDistribution(int(low), int(high), is_log, int(step or 1))
            else:
                pair = float(value), FloatDistribution(low, high, is_log, step)  # type: ignore[assignment]
        yield pair


def _convert_choices(
    values: tuple[Any, ...], specs: tuple[Spec, ...]
) -> Iterator[tuple[Any, BaseDistribution]]:
    """Uses the union of all choices and values. One that Optuna cannot store becomes a string."""
    choices: dict[str, Any] = {}
    for spec in {repr(spec): spec for spec in specs if "values" in spec}.values():
        for stored, decoded in zip(spec["values"], decode_choices(spec), strict=True):
            choices.setdefault(make_json_key(stored), _make_choice(stored, decoded))
    keys = list(map(make_json_key, values))
    for key, value in zip(keys, values, strict=True):
        choices.setdefault(key, _make_choice(value, value))
    # Optuna looks a choice up by equality, and so cannot distinguish True from 1.
    if len(set(choices.values())) < len(choices):
        choices = {key: repr(choice) for key, choice in choices.items()}
    distribution = CategoricalDistribution(list(choices.values()))
    return ((choices[key], distribution) for key in keys)


def _make_choice(stored: Any, decoded: Any) -> Any:
    if type(decoded) in (type(None), bool, int, float, str):
        return decoded
    return str(decoded) if isinstance(stored, list | dict) else stored

"""Converts the results of an objective function to JSON values."""

from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat

#: The objective value, one value for each objective, or a mapping from metric name to value. The
#: keys of nested mappings are joined by dots.
Metrics = SupportsFloat | Sequence[SupportsFloat] | Mapping[str, Any]


def convert_metrics(metrics: Any) -> Any:
    """Converts arrays and tensors to lists, and any other `SupportsFloat` to a number."""
    if isinstance(metrics, Mapping):
        return {name: convert_metrics(value) for name, value in metrics.items()}
    if hasattr(metrics, "tolist"):
        metrics = metrics.tolist()
    if isinstance(metrics, list | tuple):
        return [convert_metrics(item) for item in metrics]
    if not isinstance(metrics, int | float) and isinstance(metrics, SupportsFloat):
        return float(metrics)
    return metrics


def remove_absent_metrics(metrics: Any) -> Any:
    """Removes the entries that are None from a mapping, at any depth."""
    if not isinstance(metrics, Mapping):
        return metrics
    return {
        name: remove_absent_metrics(value) for name, value in metrics.items() if value is not None
    }


def encode_metrics(metrics: Metrics | None) -> Any:
    """Returns the `metrics` of a protocol message: an object, or an array of objective values."""
    converted = convert_metrics({} if metrics is None else metrics)
    if isinstance(converted, dict):
        return converted
    values = converted if isinstance(converted, list) else [converted]
    return [int(value) if isinstance(value, bool) else value for value in values]

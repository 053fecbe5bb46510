"""Converts the `param_distributions` of SearchCV to a search space."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

from lehr._space import Choice, Float, Int, Ordinal, Parameter

#: Converts a parameter's value in a trial to the value that the estimator receives.
Decoder = Callable[[Any], Any]

_SUBSPACE = "subspace"
#: Bounds the quantiles, since those at 0 and 1 are infinite for an unbounded distribution.
_MIN_QUANTILE = 1e-4


class EstimatorSpace:
    """A search space, and the mapping from its points to estimator parameters."""

    def __init__(self, distributions: Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> None:
        subspaces = [distributions] if isinstance(distributions, Mapping) else list(distributions)
        if not subspaces or not all(isinstance(subspace, Mapping) for subspace in subspaces):
            raise TypeError(
                f"param_distributions is {distributions!r}, expected a dict or a list of dicts"
            )
        self.parameters: dict[str, Parameter] = {}
        self._decoders: dict[str, tuple[str, Decoder]] = {}
        if len(subspaces) == 1:
            self._add_subspace(subspaces[0], "", {})
            return
        self.parameters[_SUBSPACE] = Choice(range(len(subspaces)))
        for index, subspace in enumerate(subspaces):
            self._add_subspace(subspace, f"{index}.", {_SUBSPACE: [index]})

    def _add_subspace(
        self, distributions: Mapping[str, Any], prefix: str, condition: dict[str, Any]
    ) -> None:
        parents = {
            parent
            for entry in distributions.values()
            if isinstance(entry, Mapping)
            for parent in entry.get("when", ())
        }
        for name, entry in distributions.items():
            # A condition refers to its parent's values, so those cannot be replaced by indices.
            if name in parents and isinstance(entry, list | tuple | range):
                entry = Choice(entry)
            parameter, decode_value = _convert_distribution(name, entry)
            when = {prefix + parent: values for parent, values in parameter.get("when", {}).items()}
            length = parameter.get("length")
            if isinstance(length, str):
                parameter = parameter | {"length": prefix + length}
            elif when or condition:
                parameter = parameter | {"when": when | condition}
            self.parameters[prefix + name] = parameter
            self._decoders[prefix + name] = name, decode_value

    def decode_params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the arguments of `set_params` for the parameters of a trial."""
        return {
            name: decode_value(params[key])
            for key, (name, decode_value) in self._decoders.items()
            if key in params
        }


def _keep_value(value: Any) -> Any:
    return value


def _convert_distribution(name: str, entry: Any) -> tuple[Parameter, Decoder]:
    if isinstance(entry, Mapping):
        return dict(entry), _keep_value
    if hasattr(entry, "ppf"):
        return _convert_scipy_distribution(entry)
    if hasattr(entry, "to_internal_repr"):
        return _convert_optuna_distribution(name, entry)
    if isinstance(entry, Iterable) and not isinstance(entry, str):
        return _convert_values(name, entry)
    raise TypeError(
        f"param_distributions[{name!r}] is {entry!r}, expected a lehr parameter, a list of values, "
        "a scipy.stats distribution or an Optuna distribution"
    )


def _convert_values(name: str, entry: Iterable[Any]) -> tuple[Parameter, Decoder]:
    """Searches over indices, so that the values can be any objects. Numbers are ordered."""
    values = list(entry)
    if not values:
        raise ValueError(f"param_distributions[{name!r}] is empty, expected at least one value")
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        return Ordinal(range(len(values))), sorted(values).__getitem__
    return Choice(range(len(values))), values.__getitem__


def _convert_scipy_distribution(distribution: Any) -> tuple[Parameter, Decoder]:
    """Searches over quantiles, which gives the distribution's own scale."""
    low, high = distribution.support()
    family = getattr(distribution, "dist", distribution)
    if family.name == "randint":
        return Int(int(low), int(high)), _keep_value
    to_number = int if hasattr(family, "pmf") else float
    quantiles = Float(_MIN_QUANTILE, 1 - _MIN_QUANTILE)
    return quantiles, lambda quantile: to_number(distribution.ppf(quantile))


def _convert_optuna_distribution(name: str, distribution: Any) -> tuple[Parameter, Decoder]:
    if hasattr(distribution, "choices"):
        return _convert_values(name, distribution.choices)
    if distribution.single():
        return _convert_values(name, [distribution.low])
    from optuna.distributions import IntDistribution

    make_range = Int if isinstance(distribution, IntDistribution) else Float
    step = None if distribution.log else distribution.step
    low, high = distribution.low, distribution.high
    return make_range(low, high, log=distribution.log, step=step), _keep_value

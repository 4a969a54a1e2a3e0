"""One searched setting: a list or a range, optionally under a condition."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from core.config.parsing import SettingParser, format_value
from core.utils.errors import InputError, suggest_name
from core.utils.yaml_parser import normalize_keys

DIMENSION_KEYS = ("values", "low", "high", "log", "step", "when")


@dataclass(frozen=True)
class Dimension:
    values: list[Any] | None = None
    low: float = 0
    high: float = 0
    log: bool = False
    step: float | None = None
    when: dict[str, list[Any]] = field(default_factory=dict)
    """It is searched only while each of these settings has one of the listed values."""

    @property
    def is_integer(self) -> bool:
        return isinstance(self.low, int)

    @cached_property
    def sorted_numbers(self) -> list[Any]:
        """Its listed values if they are all numbers, and otherwise none."""
        values = self.values or []
        return sorted(values) if all(type(value) in (int, float) for value in values) else []

    @property
    def is_ordered(self) -> bool:
        return self.values is None or bool(self.sorted_numbers)

    def encode_value(self, value: Any) -> float:
        """Return its position from 0 to 1 or, if the values have no order, its index."""
        if numbers := self.sorted_numbers:
            return numbers.index(value) / max(len(numbers) - 1, 1)
        return self.get_fraction(value) if self.values is None else self.values.index(value)

    def round_value(self, value: Any) -> Any:
        """A listed value or a bound keeps all its digits."""
        return rounded if (rounded := round_float(value)) in self else value

    def list_values(self, max_count: int) -> list[Any] | None:
        """Return None if there are more than `max_count`."""
        if self.values is not None:
            return self.values if len(self.values) <= max_count else None
        step = self.step or int(self.is_integer)
        if not step or (self.high - self.low) / step >= max_count:
            return None
        step_count = round((self.high - self.low) / step)
        return [round_float(self.low + index * step) for index in range(step_count + 1)]

    def get_quantile(self, fraction: float) -> Any:
        """Return the value that this fraction, from 0 to below 1, of the values are below."""
        if self.values is not None:
            return self.values[int(fraction * len(self.values))]
        low, high = self.low, self.high
        if self.log:
            value = low * (high / low) ** fraction
        elif step := self.step or int(self.is_integer):
            return round_float(low + step * int(fraction * (round((high - low) / step) + 1)))
        else:
            value = low + (high - low) * fraction
        return round(value) if self.is_integer else min(max(float(f"{value:.3g}"), low), high)

    def get_fraction(self, value: float) -> float:
        """Return its position in a range, from 0 to 1 on the range's scale."""
        low, x, high = map(math.log if self.log else float, (self.low, value, self.high))
        return (x - low) / (high - low)

    def __contains__(self, value: Any) -> bool:
        if self.values is not None:
            return value in self.values
        if not isinstance(value, int | float) or not self.low <= value <= self.high:
            return False
        return not self.step or _is_multiple(value - self.low, self.step)

    def is_active(self, settings: Mapping[str, Any]) -> bool:
        return all(settings[name] in allowed for name, allowed in self.when.items())

    def __str__(self) -> str:
        if self.values is not None:
            text = ", ".join(map(format_value, self.values))
        else:
            text = f"{format_value(self.low)} to {format_value(self.high)}"
            text += ", log scale" if self.log else f", step {self.step}" if self.step else ""
        return text + "".join(
            f"; when {name} is {' or '.join(map(format_value, allowed))}"
            for name, allowed in self.when.items()
        )


def round_float(value: Any) -> Any:
    """Remove floating-point error, so that 0.1 + 0.2 equals the grid value 0.3."""
    return float(f"{value:.12g}") if isinstance(value, float) else value


def _is_multiple(length: float, step: float) -> bool:
    return abs(length / step - round(length / step)) < 1e-8


def parse_dimension(name: str, node: Any, parser: SettingParser) -> Dimension:
    """`node` is the YAML under the setting `name`."""
    if isinstance(node, list):
        node = {"values": node}
    if not isinstance(node, dict):
        raise InputError(
            f"{name}: give a list or {{low: ..., high: ...}}, or move it to `fixed`. Got {node!r}."
        )
    node = normalize_keys(node, name)
    for key in node:
        if key not in DIMENSION_KEYS:
            hint = (
                suggest_name(key, DIMENSION_KEYS) or f" The keys are {', '.join(DIMENSION_KEYS)}."
            )
            raise InputError(f"{name}: {key} is not a key of a range.{hint}")
    conditions = node.pop("when", {})
    if not isinstance(conditions, dict):
        raise InputError(f"{name}: write the condition as `when: {{strategy: neighbors}}`.")
    when = {}
    for key, allowed in conditions.items():
        other = parser.parse_name(key)
        allowed = allowed if isinstance(allowed, list) else [allowed]
        when[other] = _parse_values(other, allowed, parser)
    if set(node) == {"values"}:
        return Dimension(_parse_values(name, node["values"], parser), when=when)
    if "values" in node or not {"low", "high"} <= set(node):
        raise InputError(f"{name}: give either `values`, or both `low` and `high`.")
    low, high = (parser.parse_value(name, node[key]) for key in ("low", "high"))
    log, step = node.get("log", False), node.get("step")
    _check_range(name, low, high, log, step)
    return Dimension(None, low, high, log, step, when)


def _check_range(name: str, low: Any, high: Any, log: Any, step: Any) -> None:
    if not all(type(bound) in (int, float) for bound in (low, high)):
        raise InputError(f"{name}: cannot be a range. List its values.")
    if low >= high:
        raise InputError(f"{name}: low ({low}) must be below high ({high}).")
    if not isinstance(log, bool):
        raise InputError(f"{name}: log must be true or false, not {log!r}.")
    if log and (low <= 0 or step is not None):
        raise InputError(f"{name}: a log range needs low above 0 and no step.")
    if step is not None and not (
        type(step) in (int, type(low))
        and 1e-12 < step <= high - low + 1e-12
        and _is_multiple(high - low, step)
    ):
        raise InputError(f"{name}: step must divide the range from {low} to {high}; got {step!r}.")


def _parse_values(name: str, node: Any, parser: SettingParser) -> list[Any]:
    if not isinstance(node, list) or not node:
        raise InputError(f"{name}: the list is empty. Give at least one value, or remove the line.")
    values: list[Any] = []
    for item in node:
        if (value := parser.parse_value(name, item)) not in values:
            values.append(value)
    return values

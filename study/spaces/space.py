"""A search space: the fixed settings, the searched settings and the objective."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from core.config.components import (
    COMPONENT_KINDS,
    ComponentFile,
    FilesBySetting,
    attach_files,
    list_containment_scales,
    list_files,
)
from core.config.data_settings import DEV_FOLD_COUNT
from core.config.parsing import format_exact_value, format_value
from core.config.settings import INPUT_SETTINGS, PATH_SETTINGS, Settings
from core.utils.errors import InputError
from core.utils.hashing import hash_values
from study.spaces.dimension import Dimension

Params = dict[str, Any]
"""The values of the searched settings. With BLOCK_SETTINGS they are a run, else a configuration."""
BLOCK_SETTINGS = ("seed", "dev_fold")
SAMPLERS, DEFAULT_SAMPLER = ("gp", "tpe", "random"), "gp"
MAX_GRID_SIZE = 5000
EVALUATION_SETTINGS = ("root", "taxonomy", "train", "dev", "test", "inventory")
"""Runs that differ in any of these are scored on different items."""
MAX_SEED = 2**31 - 1
SEED_COUNT_OF_RANGE = 3
"""How many seeds of a searched range are averaged over, unless `seed_count` is above 1."""


@dataclass(frozen=True)
class Replication:
    top_k: int = 3
    seed_count: int = 3


@dataclass(frozen=True, kw_only=True)
class Space:
    description: str
    trials: int
    objective: list[str]
    fixed: dict[str, Any]
    """Every setting, including those left at their defaults."""
    defaults: dict[str, Any]
    """The defaults when the study began. A resume uses them instead of the current ones."""
    search: dict[str, Dimension]
    """Topologically sorted by `when`. An inactive setting has its value in `fixed`."""
    prune: bool = True
    sampler: str = DEFAULT_SAMPLER
    is_modeled: bool = True
    """Whether a model ranks its configurations, and finalists race. Otherwise plain means do."""
    time_limit: float | None = None
    """In seconds."""
    start: list[Params] = field(default_factory=list)
    """Configurations that run first and are never pruned."""
    factors: list[str] = field(default_factory=list)
    """The listed settings whose effects are measured."""
    seed_count: int = 1
    replicate: Replication | None = None
    component_files: FilesBySetting = field(default_factory=dict)
    unusable_folds: list[int] = field(default_factory=list)
    """Those that lack the objective's items. A launch finds them when it reads the data."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Space":
        search = {name: Dimension(**dimension) for name, dimension in data["search"].items()}
        replicate = Replication(**data["replicate"]) if data.get("replicate") else None
        files = {
            setting: {k: COMPONENT_KINDS[setting].file_type(**file) for k, file in by_value.items()}
            for setting, by_value in data["component_files"].items()
        }
        return Space(**{**data, "search": search, "replicate": replicate, "component_files": files})

    @property
    def user_files(self) -> list[ComponentFile]:
        return list_files(self.component_files)

    @property
    def has_several_containment_scales(self) -> bool:
        """If so, the hierarchy score and false containment cannot compare its geometries."""
        models = self.search["model"].values or [] if "model" in self.search else []
        return len(list_containment_scales(models, self.component_files)) > 1

    @property
    def factor_levels(self) -> dict[str, list[Any]]:
        """Of the factors that need runs. Every run scores all values of `beta`."""
        return {name: self.search[name].values or [] for name in self.factors if name != "beta"}

    @cached_property
    def sampled_dimensions(self) -> dict[str, Dimension]:
        return {name: dimension for name, dimension in self.search.items() if name != "seed"}

    @cached_property
    def default_configuration(self) -> Params | None:
        """The searched settings' defaults, or None if one of them is outside the space."""
        params = self.normalize_configuration(self.fill_params({}))
        return params if all(self.fixed[name] == value for name, value in params.items()) else None

    @cached_property
    def seeds(self) -> list[int]:
        """Every configuration runs on all of these."""
        if not (dimension := self.search.get("seed")):
            return [(self.fixed["seed"] + i) % (MAX_SEED + 1) for i in range(self.seed_count)]
        count = self.seed_count if self.seed_count > 1 else SEED_COUNT_OF_RANGE
        in_range = range(int(dimension.low), int(dimension.high) + 1, int(dimension.step or 1))
        return dimension.values or list(in_range[:count])

    @property
    def is_pruned(self) -> bool:
        """A mean over seeds needs all of its runs."""
        return self.prune and len(self.objective) == 1 and len(self.seeds) == 1

    @cached_property
    def dev_folds(self) -> list[int]:
        """Those that blocks get round-robin. It is empty if every run has the same dev set.

        The search has the first. The seed rotates the rest, which assigns cells to folds at random.
        """
        has_blocks = self.factor_levels or self.replicate or len(self.seeds) > 1
        if self.fixed["dev_fold"] is not None or not has_blocks:
            return []
        runs = map(self.build_settings, self.list_combinations(("train", "dev")))
        if not any(run.is_applicable("dev_fold") for run in runs):
            return []
        others = (1 + (self.seeds[0] + i) % (DEV_FOLD_COUNT - 1) for i in range(DEV_FOLD_COUNT - 1))
        return [fold for fold in (0, *others) if fold not in self.unusable_folds]

    def get_fold(self, index: int) -> int:
        return self.dev_folds[index % len(self.dev_folds)] if self.dev_folds else 0

    def add_fold(self, params: Params, fold: int) -> Params:
        """Params omit a fold that is 0, or has no effect."""
        is_used = fold and self.build_settings(params).is_applicable("dev_fold")
        return params | {"dev_fold": fold} if is_used else params

    def add_block(self, configuration: Params, seed: int, fold: int) -> Params:
        """Return a run's params. They omit a seed that is the fixed one, or changes nothing."""
        params = self.add_fold(configuration, fold)
        is_fixed = seed == self.fixed["seed"] and "seed" not in self.search
        if is_fixed or not self.depends_on_block(self.build_settings(configuration)):
            return params
        return params | {"seed": seed}

    def depends_on_block(self, settings: Settings) -> bool:
        has_folds = len(self.dev_folds) > 1 and settings.is_applicable("dev_fold")
        return has_folds or settings.is_applicable("seed")

    def list_seeded_runs(
        self, params: Params, seed_offset: int = 0, fold_index: int = 0
    ) -> list[Params]:
        """The seeds have consecutive folds."""
        configuration = self.normalize_configuration(params)
        return [
            self.add_block(
                configuration, (seed + seed_offset) % (MAX_SEED + 1), self.get_fold(index)
            )
            for index, seed in enumerate(self.seeds, fold_index)
        ]

    def format_params(self, params: Params) -> str:
        names = (name for name in dict.fromkeys([*self.search, *BLOCK_SETTINGS]) if name in params)
        return " ".join(f"{name}={format_value(params[name])}" for name in names)

    def build_settings(self, params: Params) -> Settings:
        values = self.fixed | params
        values["select_by"] = values["select_by"] or self.objective[0]
        return Settings(**attach_files(values, self.component_files))

    def get_fingerprint_key(self, params: Params) -> str:
        """Return the key of a trial's data among the study's fingerprints."""
        suffix = " with documents" if self.build_settings(params).uses_documents else ""
        return get_data_key(params) + suffix

    def normalize_params(self, params: Params) -> Params:
        """Drop the settings that cannot change the run, so that equal runs compare equal."""
        active: Params = {}
        for name, dimension in self.search.items():
            if name in params and dimension.is_active(self.fixed | active):
                active[name] = dimension.round_value(params[name])
        settings = self.build_settings(active)
        return {name: value for name, value in active.items() if settings.is_applicable(name)}

    def normalize_configuration(self, params: Params) -> Params:
        """Also drop the seed and the fold."""
        return {k: value for k, value in self.normalize_params(params).items() if k != "seed"}

    def get_default(self, name: str) -> Any:
        """Return a searched setting's default if that is in range, and else the midpoint."""
        dimension = self.search[name]
        if self.fixed[name] in dimension:
            return self.fixed[name]
        if values := dimension.values or (dimension.step and dimension.list_values(10**6)):
            return values[(len(values) - 1) // 2]
        low, high = dimension.low, dimension.high
        midpoint = (low * high) ** 0.5 if dimension.log else (low + high) / 2
        return round(midpoint) if dimension.is_integer else midpoint

    def fill_params(self, partial_params: Params) -> Params:
        defaults = {name: self.get_default(name) for name in self.search}
        return self.normalize_params(defaults | partial_params)

    def list_combinations(self, names: Iterable[str]) -> list[Params]:
        """Return all combinations of the searched settings among `names` and their conditions."""
        selected = set(names)
        for name, dimension in reversed(self.search.items()):
            selected |= set(dimension.when) if name in selected else set()
        combinations: list[Params] = [{}]
        for name, dimension in self.search.items():
            if name not in selected:
                continue
            values = dimension.list_values(MAX_GRID_SIZE // len(combinations))
            if values is None:
                raise InputError(
                    f"{name}: list its values, with at most {MAX_GRID_SIZE:,} combinations."
                )
            choices = [{name: value} for value in values]
            combinations = [
                params | choice
                for params in combinations
                for choice in (choices if dimension.is_active(self.fixed | params) else [{}])
            ]
        return combinations

    @cached_property
    def grid(self) -> list[Params] | None:
        """All distinct configurations, or None if there are more than MAX_GRID_SIZE."""
        search = self.sampled_dimensions
        sizes = [len(d.list_values(MAX_GRID_SIZE) or ()) or math.inf for d in search.values()]
        if math.prod(sizes) > MAX_GRID_SIZE:
            return None
        configurations = map(self.normalize_configuration, self.list_combinations(search))
        return list({hash_values(params): params for params in configurations}.values())

    def find_params(self, settings: Settings) -> Params | None:
        """Return the configuration that is the same run as `settings`, if this space has one."""
        sources = {file.name: file.source for file in self.user_files}
        if any(sources.get(f.name) != f.source for f in settings.component_files.values()):
            return None
        expected = self.fixed | settings.to_json()
        in_range = {name: expected[name] for name, d in self.search.items() if expected[name] in d}
        try:
            params = self.normalize_params(in_range)
        except InputError:
            return None
        actual = self.fixed | self.build_settings(params).to_json()
        applicable = settings.to_applicable_json()
        is_same_run = all(
            actual.get(k) == v for k, v in applicable.items() if k not in PATH_SETTINGS
        )
        searched = {k for k, d in self.search.items() if d.is_active(actual) and k in applicable}
        return params if is_same_run and searched == set(params) else None

    def list_changes(self, previous: "Space") -> list[str]:
        """Ignore the budget, `replicate`, and fixed files' paths: fingerprints compare those."""
        before, after = previous._get_definition(), self._get_definition()
        return [
            f"{name}: was {_format_definition(before[name])}; now {_format_definition(value)}"
            for name, value in after.items()
            if name in before and before[name] != value
        ]

    def _get_definition(self) -> dict[str, Any]:
        paths = {
            k: "a local path" for k in PATH_SETTINGS if Path(self.fixed[k] or "").is_absolute()
        }
        conditional = {name: (d, self.fixed[name]) for name, d in self.search.items() if d.when}
        options: dict[str, Any] = {"objective": self.objective, "prune": self.prune}
        options["sampler"] = self.sampler
        options |= {"factors": sorted(self.factors), "seed_count": self.seed_count}
        options |= {
            f"the content of {file.file_name}": f"hash {file.fingerprint}"
            for file in self.user_files
        }
        return options | self.fixed | paths | self.search | conditional


def _format_definition(value: Any) -> str:
    if isinstance(value, tuple):
        return f"{value[0]}, else {format_value(value[1])}"
    return format_exact_value(value)


def get_variant_name(params: Params) -> str:
    """Name one of a space's data variants by the searched settings that determine its inputs."""
    return " ".join(f"{name}={params[name]}" for name in INPUT_SETTINGS if name in params)


def get_data_key(params: Params) -> str:
    """Name a run's data set: its variant, and its fold if that is not the space's own."""
    return get_variant_name(params) + (
        f" dev_fold={fold}" if (fold := params.get("dev_fold")) else ""
    )


def format_variant_suffix(variant_name: str) -> str:
    return f" ({variant_name})" if variant_name else ""

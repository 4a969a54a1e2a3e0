"""The keys of a space that shape the experiment: objective, sampler, factors, seeds, replicates."""

from dataclasses import asdict, replace
from typing import Any

from core.config.parsing import SettingParser
from core.evaluation.registry import AVERAGE_PRECISION, HIERARCHY_SCORE, SCALE_DEPENDENT_METRICS
from core.utils.errors import InputError, suggest_name
from core.utils.yaml_parser import normalize_key, normalize_keys
from study.spaces.space import EVALUATION_SETTINGS, SAMPLERS, Replication, Space

MAX_SEED_COUNT = MAX_TOP_K = MAX_LEVEL_COUNT = 100


def parse_count(name: str, value: Any, maximum: int, minimum: int = 1) -> int:
    if type(value) is not int or not minimum <= value <= maximum:
        raise InputError(
            f"{name}: must be an integer from {minimum} to {maximum:,}, not {value!r}."
        )
    return value


def parse_objective(node: Any, compares_regions: bool) -> list[str]:
    """Several geometries with containment each have their own scale of it."""
    if node is None:
        node = AVERAGE_PRECISION if compares_regions else HIERARCHY_SCORE
    if not (nodes := node if isinstance(node, list) else [node]):
        raise InputError("objective: the list is empty. Name a dev metric, or remove the line.")
    metrics = list(dict.fromkeys(str(metric).strip().lower() for metric in nodes))
    for metric in metrics:
        if compares_regions and metric in SCALE_DEPENDENT_METRICS:
            raise InputError(
                f"objective: the scale of {metric} differs between the values of `model`, so it "
                f"cannot rank them. Use {AVERAGE_PRECISION} or a task metric."
            )
    return metrics


def parse_experiment(sections: dict[str, Any], space: Space, parser: SettingParser) -> Space:
    """Return `space` with the values of these keys in `sections`."""
    seed_count = parse_count("seed_count", sections.get("seed_count", 1), MAX_SEED_COUNT)
    seeds = space.search["seed"].values if "seed" in space.search else None
    if seeds and seed_count not in (1, len(seeds)):
        raise InputError(f"seed_count: is {seed_count}, but `seed` lists {len(seeds)}. Remove one.")
    if (sampler := str(sections["sampler"]).strip().lower()) not in SAMPLERS:
        raise InputError(f"sampler: must be one of {', '.join(SAMPLERS)}, not {sampler!r:.60}.")
    return replace(
        space,
        sampler=sampler,
        factors=_parse_factors(sections.get("factors", []), space, parser),
        seed_count=seed_count,
        replicate=parse_replication(sections.get("replicate", False)),
    )


def _parse_factors(node: Any, space: Space, parser: SettingParser) -> list[str]:
    """A setting that `--set` fixes is no longer a factor."""
    keys = node if isinstance(node, list) else str(node).replace(",", " ").split()
    try:
        ignored_names = parser.ignored_names - {"beta"}
        factors = [
            parser.parse_name(k)
            for k in dict.fromkeys(map(normalize_key, keys))
            if k not in ignored_names
        ]
    except InputError as error:
        raise InputError(f"factors: {error}") from None
    for name in factors:
        if name == "seed":
            raise InputError("factors: seed is averaged over, so it cannot be a factor.")
        levels = space.search[name].values if name in space.search else None
        if name != "beta" and not 2 <= len(levels or ()) <= MAX_LEVEL_COUNT:
            raise InputError(
                f"factors: {name} needs a list of 2 to {MAX_LEVEL_COUNT} values under `search`."
            )
    conditions = [key for name in factors if name != "beta" for key in space.search[name].when]
    for name in (*EVALUATION_SETTINGS, "model", *conditions) if set(factors) - {"beta"} else ():
        dimension = space.search.get(name)
        if dimension and name not in factors and len(dimension.values or ()) != 1:
            raise InputError(
                f"factors: {name} is searched, and decides what the others are measured on. "
                "Add it to `factors`, or move it to `fixed`."
            )
    return factors


def parse_replication(node: Any) -> Replication | None:
    if isinstance(node, bool):
        return Replication() if node else None
    if not isinstance(node, dict):
        raise InputError(f"replicate: write it as {{top_k: 3, seed_count: 3}}, not {node!r:.60}.")
    defaults = asdict(Replication())
    values = defaults | normalize_keys(node, "replicate")
    for key in values.keys() - defaults.keys():
        hint = suggest_name(key, defaults) or " The keys are top_k and seed_count."
        raise InputError(f"replicate: {key} is not one of its keys.{hint}")
    return Replication(
        parse_count("replicate: top_k", values["top_k"], MAX_TOP_K),
        parse_count("replicate: seed_count", values["seed_count"], MAX_SEED_COUNT),
    )

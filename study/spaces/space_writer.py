"""Writing a Space as YAML."""

import io
from dataclasses import asdict
from typing import Any

from study.spaces.dimension import Dimension
from study.spaces.space import Space


def format_space(space: Space) -> str:
    """Return YAML that names every setting, and so does not depend on the defaults."""
    from ruamel.yaml import YAML

    document = {
        "description": space.description,
        "trials": space.trials,
        "time": space.time_limit and f"{space.time_limit:.3f}s",
        "objective": space.objective,
        "prune": space.prune,
        "sampler": space.sampler,
        "fixed": {
            name: value
            for name, value in space.fixed.items()
            if name not in space.search or space.search[name].when
        },
        "search": {name: _to_yaml_node(dimension) for name, dimension in space.search.items()},
        "start": space.start,
        "factors": space.factors,
        "seed_count": space.seed_count if space.seed_count > 1 else None,
        "replicate": space.replicate and asdict(space.replicate),
    }
    text = io.StringIO()
    YAML().dump({key: value for key, value in document.items() if value or key == "prune"}, text)
    return text.getvalue()


def format_space_files(space: Space) -> dict[str, str]:
    """Return `space.yaml` and the user's files that it names, by file name."""
    sources = {file.file_name: file.source for file in space.user_files}
    return sources | {"space.yaml": format_space(space)}


def _to_yaml_node(dimension: Dimension) -> dict[str, Any]:
    keys = ("low", "high", "log", "step") if dimension.values is None else ("values",)
    node = {key: getattr(dimension, key) for key in (*keys, "when")}
    return {key: value for key, value in node.items() if value or key == "low"}

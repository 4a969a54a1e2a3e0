"""What a launch would do: its warnings, and the dry run."""

import math

from core.config.parsing import format_value
from core.config.settings import INPUT_SETTINGS
from core.utils.console import format_duration
from study.execution.placement import Placement
from study.search.design import Design, count_cells
from study.search.planner import plan_design
from study.spaces.episode_checks import check_episodes
from study.spaces.space import Space, get_variant_name
from study.storage.repository import StudyRepository
from study.storage.store import Store
from study.workflows.resume import find_resumable_study


def list_warnings(space: Space) -> list[str]:
    warnings, seed_count = [], len(space.seeds)
    if not space.factor_levels and space.grid and len(space.grid) * seed_count < space.trials:
        warnings.append(
            f"The space has only {len(space.grid)} distinct configurations; none repeats."
        )
    if unused_count := space.trials % seed_count:
        warnings.append(
            f"Each configuration runs on {seed_count} seeds, so {unused_count} of the "
            f"{space.trials} trials will not run."
        )
    required_count = math.lcm(*map(len, space.factor_levels.values())) * seed_count
    if space.factor_levels and space.trials < required_count:
        warnings.append(
            f"{space.trials} trials are too few to run each level equally often. That takes "
            f"{required_count}."
        )
    return warnings


def _describe_phases(space: Space, repository: StudyRepository | None) -> list[str]:
    design = Design.from_json(repository.attributes.get("design") if repository else None)
    design = plan_design(design, space, repository.list_trials() if repository else [])
    lines, seed_count = [], len(space.seeds)
    if design.factorial:
        grid_size = math.prod(map(len, space.factor_levels.values()))
        lines.append(
            f"Design: {count_cells(design.tuning) * seed_count} tuning runs, then "
            f"{count_cells(design.factorial) * seed_count} in a factorial of {grid_size} cells "
            f"({', '.join(space.factor_levels)}). The search has the rest."
        )
    if seed_count > 1:
        lines.append(f"Seeds: each configuration is the mean of {seed_count}")
    if replication := space.replicate:
        lines.append(
            f"Replicates: the best {replication.top_k} on {replication.seed_count} fresh seeds"
        )
    return lines


def check_and_describe_launch(store: Store, name: str, space: Space, placement: Placement) -> str:
    """Read users' files in full, but download, encode and store nothing."""
    from core.data.build import build_dataset, check_wordnet_inputs, needs_download
    from core.evaluation.items import check_items

    resumes = find_resumable_study(store, name, space)
    datasets, summaries = {}, dict[str, None]()
    for params in space.list_combinations((*INPUT_SETTINGS, "rule")):
        settings = space.build_settings(params)
        if needs_download(settings):
            check_wordnet_inputs(settings)
            summaries["The corpora are not downloaded yet, so the launch will check the data."] = (
                None
            )
        else:
            dataset = datasets[get_variant_name(params)] = build_dataset(settings)
            check_items(dataset, settings, space.objective)
            summaries[dataset.format_summary()] = None
    if not resumes:
        check_episodes(space, datasets)
    time_limit = f" within {format_duration(space.time_limit)}" if space.time_limit else ""
    pruning = "with" if space.is_pruned else "without"
    lines = [
        f"Study {name} ({'resumes' if resumes else 'new'}) in {store.path}"
        + (", unless its data or encoder has changed" if resumes else ""),
        space.description,
        *summaries,
        f"Budget: {space.trials} trials{time_limit}, {pruning} pruning",
        *_describe_phases(space, resumes),
        f"Objective: {', '.join(space.objective)}",
        f"Ray: {placement.address or 'a private instance on this machine'}",
        "Searched:",
        *(f"  {key}: {dimension}" for key, dimension in space.search.items()),
        "Fixed:",
        *(f"  {k}: {format_value(v)}" for k, v in space.fixed.items() if k not in space.search),
    ]
    return "\n".join(lines)

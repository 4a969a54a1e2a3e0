"""What a launch would do: its warnings, and the dry run."""

import math

from core.config.parsing import format_value
from core.config.settings import INPUT_SETTINGS
from core.utils.console import format_duration
from study.execution.placement import Placement
from study.search.design import Design, count_cells
from study.search.planner import plan_design
from study.search.race import count_replicates
from study.spaces.arms import list_arms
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
    required_count = math.lcm(*map(len, list_arms(space).values())) * seed_count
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
        grid_size = math.prod(map(len, list_arms(space).values()))
        block_count = len({(b.seed_offset, b.fold_index) for b in design.factorial}) * seed_count
        lines.append(
            f"Design: {count_cells(design.tuning) * seed_count} tuning runs, then "
            f"{count_cells(design.factorial) * seed_count} in a factorial of {grid_size} cells "
            f"({', '.join(space.factor_levels)}), in {block_count} blocks. The search has the rest."
        )
    if seed_count > 1:
        lines.append(f"Seeds: each configuration is the mean of {seed_count}")
    lines.append(f"Sampler: {space.sampler}")
    if replication := space.replicate:
        lines.append(
            f"Replicates: at most {count_replicates(space, replication)} runs, to compare the best "
            f"{replication.top_k} and score the winner on {replication.seed_count} fresh seeds"
        )
    if space.dev_folds:
        lines.append("Dev: the seven folds are assigned to the seeds round-robin")
    return lines


def _check_data(space: Space, is_new: bool) -> list[str]:
    """Return the summaries of the data sets, on the first usable dev fold."""
    from core.data.build import build_dataset, check_wordnet_inputs, needs_download
    from study.spaces.data_variants import FoldLoader
    from study.spaces.episode_checks import check_episodes

    runs = [*map(space.build_settings, space.list_combinations(INPUT_SETTINGS))]
    if any(map(needs_download, runs)):
        for settings in runs:
            if settings.taxonomy:
                build_dataset(settings)
            else:
                check_wordnet_inputs(settings)
        return ["The corpora are not downloaded yet, so the launch will check the data."]
    folds = FoldLoader(space, build_dataset).load_folds(max_count=1)
    if is_new:
        check_episodes(space, [(get_variant_name(data.params), data.dataset) for data in folds])
    return [*dict.fromkeys(data.dataset.format_summary() for data in folds)]


def check_and_describe_launch(store: Store, name: str, space: Space, placement: Placement) -> str:
    """Read users' files in full, but download, encode and store nothing."""
    resumes = find_resumable_study(store, name, space)
    summaries = _check_data(space, is_new=not resumes)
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

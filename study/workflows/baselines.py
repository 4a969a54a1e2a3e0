"""A study's baselines: for each data variant, their means on its best configuration's dev folds."""

from core.config.settings import Settings
from core.evaluation.intervals import compute_values
from core.evaluation.metric import Metrics
from core.utils.hashing import hash_values
from study.search import ranking
from study.search.result import average_metrics
from study.spaces.data_variants import DataVariant
from study.spaces.space import format_variant_suffix, get_variant_name
from study.storage.repository import StudyRepository
from study.storage.trial import Trial


def update_baselines(repository: StudyRepository, variants: dict[str, DataVariant]) -> None:
    from core.training.baselines import get_baseline_key

    selected = _select_runs(variants, repository.list_trials())
    key = hash_values({name: [*map(get_baseline_key, runs)] for name, runs in selected.items()})
    if key != repository.attributes.get("baselines_key"):
        baselines = {
            name + format_variant_suffix(variant): metrics
            for variant, runs in selected.items()
            for name, metrics in _compute_means(variants[variant], runs).items()
        }
        repository.set_baselines(baselines, key)


def prefetch_baselines(variants: dict[str, DataVariant], trials: list[Trial]) -> None:
    """Compute those of the best trials so far, which `update_baselines` then usually reuses."""
    for name, runs in _select_runs(variants, trials).items():
        _compute_means(variants[name], runs)


def _compute_means(variant: DataVariant, runs: list[Settings]) -> dict[str, Metrics]:
    from core.training.baselines import evaluate_baselines

    by_run = [evaluate_baselines(s, variant.inputs[s.dev_fold_index]).ratios for s in runs]
    return {name: average_metrics([compute_values(r[name]) for r in by_run]) for name in by_run[0]}


def _select_runs(
    variants: dict[str, DataVariant], trials: list[Trial]
) -> dict[str, list[Settings]]:
    ranked = [result.runs for result in ranking.rank_results(trials)]
    ranked += [[trial] for trial in ranking.rank_trials(trials)]
    best = {get_variant_name(runs[0].params): runs for runs in reversed(ranked)}
    return {
        name: [trial.settings for trial in best.get(name, ())]
        or [variant.settings.model_copy(update={"dev_fold": next(iter(variant.datasets))})]
        for name, variant in variants.items()
    }

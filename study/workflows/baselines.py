"""A study's baselines: for each data variant, those of its best trial's settings."""

from core.config.settings import Settings
from core.evaluation.intervals import compute_values
from core.utils.hashing import hash_values
from study.search import ranking
from study.spaces.data_variants import DataVariant
from study.spaces.space import format_variant_suffix, get_variant_name
from study.storage.repository import StudyRepository
from study.storage.trial import Trial


def update_baselines(repository: StudyRepository, variants: dict[str, DataVariant]) -> None:
    from core.training.baselines import evaluate_baselines, get_baseline_key

    selected = _select_settings(variants, repository.list_trials())
    key = hash_values({name: get_baseline_key(settings) for name, settings in selected.items()})
    if key != repository.attributes.get("baselines_key"):
        baselines = {
            name + format_variant_suffix(variant): compute_values(ratios)
            for variant, settings in selected.items()
            for name, ratios in evaluate_baselines(
                settings, variants[variant].inputs
            ).ratios.items()
        }
        repository.set_baselines(baselines, key)


def prefetch_baselines(variants: dict[str, DataVariant], trials: list[Trial]) -> None:
    """Compute those of the best trials so far, which `update_baselines` then usually reuses."""
    from core.training.baselines import evaluate_baselines

    for name, settings in _select_settings(variants, trials).items():
        evaluate_baselines(settings, variants[name].inputs)


def _select_settings(variants: dict[str, DataVariant], trials: list[Trial]) -> dict[str, Settings]:
    ranked = [result.trial for result in ranking.rank_results(trials)] + ranking.rank_trials(trials)
    best = {get_variant_name(trial.params): trial.settings for trial in reversed(ranked)}
    return {name: best.get(name, variant.settings) for name, variant in variants.items()}

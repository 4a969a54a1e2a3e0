"""What every strategy and every extra loss term must satisfy.

The checks read a data set's own senses, since a class may name them. The vectors are random.
"""

import inspect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np
import torch
from torch import Tensor, nn

from core.config.component_loader import create_component
from core.config.settings import Settings
from core.data.build import load_dataset
from core.data.dataset import Dataset
from core.geometry.losses import EmbeddedEpisode, LossTerm
from core.testing.contracts import Check, assert_condition, require_checks, run_check
from core.testing.synthetic import create_frozen_inputs
from core.training.episodes import Episode, EpisodeSampler, create_episode_sampler
from core.training.inputs import Inputs
from core.training.model_builder import ModelBuilder
from core.training.optimization import OptimizationLoop

VECTOR_COUNT, VECTOR_WIDTH, STEP_COUNT = 4096, 768, 3


def load_check_inputs(settings: Settings | None) -> Inputs:
    """Return those of the data that `settings` selects or, with None, synthetic ones."""
    if settings is None:
        return create_frozen_inputs(600, 3000, VECTOR_WIDTH)
    return create_random_inputs(load_dataset(settings))


def create_random_inputs(dataset: Dataset) -> Inputs:
    shape = VECTOR_COUNT, VECTOR_WIDTH
    return Inputs(
        dataset=dataset,
        encoder_fingerprint="random",
        is_encoded=dataset.select_encoded_rows(None),
        vectors=np.random.default_rng(0).standard_normal(shape, np.float32),
        target_indices=np.arange(len(dataset.spans)) % VECTOR_COUNT,
    )


def _create_builder(settings: Settings, inputs: Inputs) -> ModelBuilder:
    frozen = settings.model_copy(update={"train_layers": 0})
    return ModelBuilder(frozen, inputs, torch.device("cpu"), ("train",))


def _create_sampler(builder: ModelBuilder) -> EpisodeSampler:
    return create_episode_sampler(
        builder.encoded_set, builder.settings, builder.compute_sense_vectors
    )


def _sample_episodes(sampler: EpisodeSampler) -> list[Episode]:
    return list(islice(sampler.sample_epoch(np.random.default_rng(0)), STEP_COUNT))


def check_choices_are_valid_and_repeatable(settings: Settings, inputs: Inputs) -> None:
    sampler = _create_sampler(_create_builder(settings, inputs))
    first, second = (
        [e.prototype_senses[e.compared_indices].tolist() for e in _sample_episodes(sampler)]
        for _ in range(2)
    )
    assert_condition(
        first == second,
        "the same generator gave different senses. Draw only from `rng`, and keep no state "
        "between calls.",
    )


def check_strategy_chooses_negatives(settings: Settings, inputs: Inputs) -> None:
    episodes = _create_sampler(_create_builder(settings, inputs)).sample_epoch(
        np.random.default_rng(0)
    )
    assert_condition(
        any(episode.strategy_shares.any() for episode in episodes),
        "it chose no negative in an epoch, so it would be S_r under another name",
    )


def _compute_terms(
    settings: Settings, inputs: Inputs, output_scale: float = 1
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield each step's value, and the head's output. A step's value is computed twice."""
    builder = _create_builder(settings, inputs)
    term: LossTerm = create_component(settings, "extra_loss", builder.inventory.graph)
    network = builder.network.eval()
    for episode in _create_sampler(builder).sample_epoch(np.random.default_rng(0)):
        _, prototype_ids, labels = episode.to_tensors(builder.device)
        outputs = output_scale * network.head(builder.encode_rows(episode.rows))
        embeddings = network.geometry.to_embeddings(outputs)
        arguments = *episode.split_embeddings(network.geometry, embeddings, prototype_ids), labels
        values = []
        for _ in range(2):
            torch.manual_seed(0)
            values.append(term.compute_loss(EmbeddedEpisode(network.geometry, *arguments)))
        assert_condition(
            isinstance(values[0], Tensor) and values[0].shape == () and values[0].isfinite(),
            f"compute_loss must return a finite scalar tensor, not {values[0]!r:.60}",
        )
        assert_condition(values[0] == values[1], "a second call gave another value. Keep no state.")
        yield values[0], outputs


def _check_gradients(settings: Settings, inputs: Inputs, output_scale: float) -> None:
    for value, outputs in islice(_compute_terms(settings, inputs, output_scale), STEP_COUNT):
        assert_condition(
            not value.requires_grad or torch.autograd.grad(value, outputs)[0].isfinite().all(),
            f"the gradient is not finite, with the head's output scaled by {output_scale:g}",
        )


def check_term_and_gradient_are_finite_and_repeatable(settings: Settings, inputs: Inputs) -> None:
    _check_gradients(settings, inputs, output_scale=1)


def check_term_has_a_gradient(settings: Settings, inputs: Inputs) -> None:
    assert_condition(
        any(value.requires_grad for value, _ in _compute_terms(settings, inputs)),
        "the loss had no gradient in an epoch, so it would train nothing",
    )


def check_term_has_no_parameters(settings: Settings, inputs: Inputs) -> None:
    term = create_component(
        settings, "extra_loss", _create_builder(settings, inputs).inventory.graph
    )
    for name, value in inspect.getmembers_static(term):
        is_trainable = isinstance(value, nn.Module) and any(True for _ in value.parameters())
        assert_condition(
            not (is_trainable or isinstance(value, nn.Parameter)),
            f"{name} has parameters, but a loss term's are neither trained nor stored",
        )


def check_extreme_embeddings_stay_finite(settings: Settings, inputs: Inputs) -> None:
    for output_scale in (0, 1e-6, 1e2, 1e4):
        _check_gradients(settings, inputs, output_scale)


def check_an_epoch_trains(settings: Settings, inputs: Inputs) -> None:
    OptimizationLoop(_create_builder(settings, inputs)).train_epoch(1)


REQUIRED_CHECKS: dict[str, list[Check]] = {
    "strategy": [check_choices_are_valid_and_repeatable],
    "extra_loss": [check_term_and_gradient_are_finite_and_repeatable, check_term_has_no_parameters],
}
"""By setting: those without which a run fails, or does not do what its settings say."""
EFFECT_CHECKS: dict[str, Check] = {
    "strategy": check_strategy_chooses_negatives,
    "extra_loss": check_term_has_a_gradient,
}
"""One of a study's runs must pass it. In the others, a weight may be 0."""
ALL_CHECKS: dict[str, list[Check]] = {
    setting: [*checks, EFFECT_CHECKS[setting], check_an_epoch_trains]
    for setting, checks in REQUIRED_CHECKS.items()
}
ALL_CHECKS["extra_loss"].append(check_extreme_embeddings_stay_finite)


def check_episode_files(runs: Sequence[Settings], dataset: Dataset) -> None:
    """Raise InputError if a user's strategy or loss term fails a required check in these runs."""
    runs_by_class = defaultdict(list)
    for run, setting in product(runs, REQUIRED_CHECKS):
        if setting in run.component_files and run.is_applicable(setting):
            runs_by_class[setting, getattr(run, setting)].append(run)
    if not runs_by_class:
        return
    inputs = create_random_inputs(dataset)
    for (setting, name), own_runs in runs_by_class.items():
        for run in own_runs:
            require_checks(name, REQUIRED_CHECKS[setting], run, inputs)
        if all(run_check(EFFECT_CHECKS[setting], run, inputs) for run in own_runs[1:]):
            require_checks(name, [EFFECT_CHECKS[setting]], own_runs[0], inputs)

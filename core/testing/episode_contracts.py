"""What every strategy and every extra loss term must satisfy.

The checks read a data set's own senses, since a class may name them. The vectors are random.
"""

import inspect
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from core.config.component_loader import create_component
from core.config.settings import Settings
from core.data.build import load_dataset
from core.data.dataset import Dataset
from core.geometry.losses import EmbeddedEpisode, LossTerm
from core.testing.contracts import Check, assert_condition, require_checks
from core.testing.synthetic import create_frozen_inputs
from core.training.episodes import Episode, EpisodeSampler, create_episode_sampler
from core.training.inputs import Inputs
from core.training.model_builder import ModelBuilder
from core.training.optimization import OptimizationLoop

VECTOR_WIDTH, STEP_COUNT = 16, 3


def load_check_inputs(settings: Settings | None) -> Inputs:
    """Return those of the data that `settings` selects or, with None, synthetic ones."""
    if settings is None:
        return create_frozen_inputs(600, 3000, VECTOR_WIDTH)
    return create_random_inputs(load_dataset(settings))


def create_random_inputs(dataset: Dataset) -> Inputs:
    shape = len(dataset.spans), VECTOR_WIDTH
    return Inputs(
        dataset=dataset,
        encoder_fingerprint="random",
        is_encoded=dataset.select_encoded_rows(None),
        vectors=np.random.default_rng(0).standard_normal(shape, np.float32),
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


def _compute_term(settings: Settings, inputs: Inputs, output_scale: float = 1) -> list[Tensor]:
    """Return its value twice, and its gradient by the head's output."""
    builder = _create_builder(settings, inputs)
    episode, network = _sample_episodes(_create_sampler(builder))[0], builder.network.eval()
    _, prototype_ids, labels = episode.to_tensors(builder.device)
    outputs = output_scale * network.head(builder.encode_rows(episode.rows))
    embeddings = network.geometry.to_embeddings(outputs)
    arguments = *episode.split_embeddings(network.geometry, embeddings, prototype_ids), labels
    term: LossTerm = create_component(settings, "extra_loss", builder.inventory.graph)
    values = []
    for _ in range(2):
        torch.manual_seed(0)
        values.append(term.compute_loss(EmbeddedEpisode(network.geometry, *arguments)))
    assert_condition(
        isinstance(values[0], Tensor) and values[0].shape == () and values[0].isfinite(),
        f"compute_loss must return a finite scalar tensor, not {values[0]!r:.60}",
    )
    assert_condition(values[0].requires_grad, "the loss has no gradient, so it would train nothing")
    return [*values, *torch.autograd.grad(values[0], outputs)]


def check_term_and_gradient_are_finite_and_repeatable(settings: Settings, inputs: Inputs) -> None:
    first, second, gradient = _compute_term(settings, inputs)
    assert_condition(gradient.isfinite().all(), "the gradient is not finite")
    assert_condition(first == second, "a second call gave another value. Keep no state.")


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
        *_, gradient = _compute_term(settings, inputs, output_scale)
        message = f"the gradient is not finite, with the head's output scaled by {output_scale:g}"
        assert_condition(gradient.isfinite().all(), message)


def check_an_epoch_trains(settings: Settings, inputs: Inputs) -> None:
    OptimizationLoop(_create_builder(settings, inputs)).train_epoch(1)


REQUIRED_CHECKS: dict[str, list[Check]] = {
    "strategy": [check_choices_are_valid_and_repeatable],
    "extra_loss": [check_term_and_gradient_are_finite_and_repeatable, check_term_has_no_parameters],
}
"""By setting: those without which a run fails, or does not do what its settings say."""
ALL_CHECKS: dict[str, list[Check]] = {
    "strategy": [*REQUIRED_CHECKS["strategy"], check_an_epoch_trains],
    "extra_loss": [
        *REQUIRED_CHECKS["extra_loss"],
        check_extreme_embeddings_stay_finite,
        check_an_epoch_trains,
    ],
}


def check_episode_files(settings: Settings, inputs: Inputs) -> None:
    """Raise InputError if the user's strategy or loss term fails a required check."""
    for setting, file in settings.component_files.items():
        if setting in REQUIRED_CHECKS and settings.is_applicable(setting):
            require_checks(file.name, REQUIRED_CHECKS[setting], settings, inputs)

"""What every geometry must satisfy. Each check takes the settings that select the geometry."""

import numpy as np
import torch
from torch import Tensor
from torch.testing import assert_close

from core.config.settings import Settings
from core.evaluation.registry import STEPS_PER_EPOCH, STRATEGY_SHARE, list_dev_metrics
from core.geometry.losses import EpisodeLabels
from core.geometry.protocol import Geometry
from core.geometry.region import RegionGeometry
from core.inference.model import SenseModel
from core.inference.network import Network
from core.testing.contracts import Check, assert_condition, require_checks
from core.testing.synthetic import create_frozen_inputs
from core.training.trainer import Trainer

ENCODER_WIDTH = 16
TOLERANCE = 1e-4
"""Between two implementations of one formula."""


def _create_embeddings(settings: Settings, *counts: int) -> tuple[Geometry, list[Tensor]]:
    """Return the geometry, and a batch of random embeddings for each count."""
    torch.manual_seed(0)
    network = Network(settings, ENCODER_WIDTH, None)
    vectors = (10 * torch.randn(count, ENCODER_WIDTH) for count in counts)
    return network.geometry, [*map(network.embed_vectors, vectors)]


def _create_regions(settings: Settings, *counts: int) -> tuple[RegionGeometry, list[Tensor]]:
    geometry, embeddings = _create_embeddings(settings, *counts)
    assert isinstance(geometry, RegionGeometry)
    return geometry, embeddings


def _compute_loss(
    settings: Settings, output_scale: float = 1, compared_indices: tuple[int, ...] = (0, 1, 2)
) -> tuple[Tensor, Tensor]:
    """Also return the head's output. The senses form a chain. One query equals its prototype."""
    torch.manual_seed(0)
    network = Network(settings, ENCODER_WIDTH, None).eval()
    outputs = (output_scale * network.head(torch.randn(8, ENCODER_WIDTH))).detach().requires_grad_()
    geometry, depths = network.geometry, torch.arange(3)
    embeddings = geometry.to_embeddings(outputs)
    prototypes = geometry.compute_prototypes(embeddings[:5], torch.tensor([0, 0, 1, 1, 2]), 3)
    query_depths = torch.tensor([2, 0, 1, 2])
    gaps, indices = query_depths[:, None] - depths, torch.tensor([compared_indices] * 4)
    masks = torch.ones_like(gaps).bool(), gaps == 0, gaps == 1, gaps >= 0, gaps <= 0
    labels = EpisodeLabels(query_depths, depths, indices, *masks)
    return geometry.compute_loss(embeddings[4:], prototypes, labels), outputs


def _check_loss(settings: Settings, output_scale: float) -> None:
    loss, outputs = _compute_loss(settings, output_scale)
    context = f"with the head's output scaled by {output_scale:g}"
    assert_condition(
        loss.shape == () and loss.isfinite(), f"the loss is not a finite scalar, {context}"
    )
    (gradient,) = torch.autograd.grad(loss, outputs)
    assert_condition(gradient.isfinite().all(), f"the loss's gradient is not finite, {context}")


def check_loss_and_gradients_are_finite(settings: Settings) -> None:
    _check_loss(settings, 1)


def check_extreme_embeddings_stay_finite(settings: Settings) -> None:
    for output_scale in (0, 1e-6, 1e2, 1e4):
        _check_loss(settings, output_scale)


def check_loss_reads_which_pairs_are_compared(settings: Settings) -> None:
    (all_pairs, _), (fewer_pairs, _) = (_compute_loss(settings, 1, (0, x, 2)) for x in (1, -1))
    assert_condition(
        all_pairs != fewer_pairs,
        "compute_loss ignores labels.is_compared, so n_c and strategy would not decide a query's "
        "negatives",
    )


def check_prototypes_depend_only_on_their_examples(settings: Settings) -> None:
    geometry, (embeddings,) = _create_embeddings(settings, 6)
    segment_ids, order = torch.tensor([0, 1, 1, 3, 1, 3]), np.array([5, 2, 0, 4, 1, 3])
    prototypes = geometry.compute_prototypes(embeddings, segment_ids, 4)
    assert_condition(
        prototypes.shape == (4, embeddings.shape[1]),
        f"compute_prototypes gives {prototypes.shape} for 4 segments",
    )
    assert_condition(
        prototypes.isfinite().all(), "a prototype is not finite; segment 2 has no examples"
    )
    assert_close(prototypes[0], embeddings[0])
    assert_close(geometry.compute_prototypes(embeddings[order], segment_ids[order], 4), prototypes)


def check_scores_are_finite_and_row_by_row(settings: Settings) -> None:
    geometry, (queries, prototypes) = _create_embeddings(settings, 7, 7)

    def compute_columns(count: int) -> dict[str, Tensor]:
        pairs = queries[:count], prototypes[:count]
        return {"similarity": geometry.compute_similarity(*pairs)} | geometry.compute_scores(*pairs)

    columns = compute_columns(7)
    assert_condition(columns["similarity"].dtype == torch.float64, "the similarity is not float64")
    for name, values in columns.items():
        assert_condition(values.shape == (7,), f"{name} of 7 pairs has the shape {values.shape}")
        assert_condition(values.isfinite().all(), f"{name} is not finite")
    for count in (0, 2):
        assert_close(compute_columns(count), {name: v[:count] for name, v in columns.items()})


def check_pairwise_scores_equal_those_of_each_pair(settings: Settings) -> None:
    geometry, (queries, prototypes) = _create_embeddings(settings, 3, 7)
    expected = geometry.compute_scores(queries.repeat_interleave(7, 0), prototypes.repeat(3, 1))
    actual = geometry.compute_pairwise_scores(queries, prototypes)
    actual = {name: scores.flatten() for name, scores in actual.items()}
    assert_close(actual, expected, atol=TOLERANCE, rtol=TOLERANCE)


def check_rankings_are_distinct_indices_then_padding(settings: Settings) -> None:
    settings = settings.model_copy(update={"beta": (1e-30, 0.5)})  # Most pairs pass the first.
    expected_keys = list(settings.beta) if settings.geometry_spec.has_containment else [None]
    for query_count, prototype_count in ((0, 5), (9, 2), (9, 40)):
        geometry, (queries, prototypes) = _create_embeddings(settings, query_count, prototype_count)
        rankings = geometry.rank_hypernyms(queries, prototypes, 4)
        assert_condition(
            list(rankings) == expected_keys,
            f"rank_hypernyms has the keys {[*rankings]}, not {expected_keys}",
        )
        for ranked in rankings.values():
            assert_condition(
                ranked.shape == (query_count, 4),
                f"rank_hypernyms gives {ranked.shape}, not [{query_count}, 4]",
            )
            for row in ranked.tolist():
                indices = list(dict.fromkeys(i for i in row if 0 <= i < prototype_count))
                assert_condition(
                    row == indices + [-1] * (4 - len(indices)),
                    f"rank_hypernyms gives {row}, not distinct indices followed by -1",
                )


def check_containment_is_a_probability(settings: Settings) -> None:
    geometry, (x, y) = _create_regions(settings, 9, 40)
    forward, backward = geometry.compute_log_containment(x[:, None], y)
    assert_condition(forward.shape == (9, 40), f"[9, 1] and [40] broadcast to {forward.shape}")
    assert_condition(max(forward.max(), backward.max()) <= 0, "a log probability is above 0")
    assert_close(geometry.compute_log_containment(y, x[:, None]), (backward, forward))


def check_overridden_methods_equal_the_defaults(settings: Settings) -> None:
    geometry, (x, y) = _create_regions(settings, 9, 40)
    expected = RegionGeometry.compute_pairwise_log_containment(geometry, x, y)
    actual = geometry.compute_pairwise_log_containment(x, y)
    assert_close(actual, expected, atol=TOLERANCE, rtol=TOLERANCE)
    indices = torch.randint(len(y), (len(x), 5))
    actual = geometry.compute_indexed_log_containment(x, y, indices)
    assert_close(
        [*actual], [e.gather(1, indices) for e in expected], atol=TOLERANCE, rtol=TOLERANCE
    )
    # Thresholds that some of these pairs pass.
    betas = expected[0].quantile(torch.tensor([0.8, 0.97])).exp().clamp(1e-30, 0.999)
    geometry.settings = geometry.settings.model_copy(update={"beta": tuple(betas.tolist())})
    rankings = RegionGeometry.rank_hypernyms(geometry, x, y, 4)
    has_hypernym = any((ranked >= 0).any() for ranked in rankings.values())
    assert_condition(has_hypernym, "no pair's containment exceeds 1e-30, so none is ranked")
    assert_close(geometry.rank_hypernyms(x, y, 4), rankings)


def check_plot_coordinates(settings: Settings) -> None:
    """Only a region with two dimensions needs an outline."""
    geometry, (embeddings,) = _create_regions(settings, 1)
    low, high = geometry.compute_bounds(embeddings[0])
    assert_condition(
        low.shape == (settings.box_dim,),
        f"compute_bounds gives {low.shape}, not [{settings.box_dim}]",
    )
    assert_condition((low < high).all(), f"compute_bounds gives {low}, not below {high}")
    if settings.box_dim == 2:
        x, y = geometry.compute_outline(embeddings[0])
        is_closed = len(x) == len(y) > 3 and np.allclose((x[0], y[0]), (x[-1], y[-1]), atol=1e-5)
        assert_condition(is_closed, "compute_outline does not end at its first point")


def check_head_matches_episode_type(settings: Settings) -> None:
    count, spec = (
        len([*Network(settings, ENCODER_WIDTH, None).parameters()]),
        settings.geometry_spec,
    )
    message = (
        f"create_head gives {count} parameter tensors, but episode_type is {spec.episode_type}"
    )
    assert_condition(spec.is_trained == bool(count), message)


def check_training_and_serialization(settings: Settings) -> None:
    settings = settings.model_copy(update={"epochs": 4, "targets_per_episode": 8, "eval_every": 4})
    inputs, spec = create_frozen_inputs(150, 900, ENCODER_WIDTH), settings.geometry_spec
    trainer = Trainer(settings, inputs)
    model = trainer.run_to_completion().model
    first, last = trainer.history[0], trainer.history[-1]
    assert_condition(
        not spec.is_trained or last["train/loss"] < first["train/loss"],
        "the training loss did not decrease in 4 epochs",
    )
    mismatched_names = (last.keys() - {"train/loss", STEPS_PER_EPOCH, STRATEGY_SHARE}) ^ {
        *list_dev_metrics(settings.beta, spec.has_containment)
    }
    assert_condition(
        not mismatched_names, f"metrics are missing or unexpected: {sorted(mismatched_names)}"
    )
    queries = trainer.builder.build_queries(inputs.dataset.get_rows("test"))
    loaded = SenseModel.from_archive(model.to_archive(), trainer.device)
    np.testing.assert_equal(vars(loaded.predict(queries)), vars(model.predict(queries)))


def list_required_checks(settings: Settings) -> list[Check]:
    """Return those without which a run fails or gives wrong metrics. They take milliseconds."""
    spec = settings.geometry_spec
    return [
        check_head_matches_episode_type,
        *([check_containment_is_a_probability] if spec.has_containment else []),
        *([check_loss_and_gradients_are_finite] if spec.is_trained else []),
        check_scores_are_finite_and_row_by_row,
        check_pairwise_scores_equal_those_of_each_pair,
        check_rankings_are_distinct_indices_then_padding,
        *([check_plot_coordinates] if spec.has_containment else []),
    ]


def list_checks(settings: Settings) -> list[Check]:
    spec = settings.geometry_spec
    return [
        *list_required_checks(settings),
        *([check_extreme_embeddings_stay_finite] if spec.is_trained else []),
        *([check_loss_reads_which_pairs_are_compared] if spec.episode_type == "sense" else []),
        *([check_overridden_methods_equal_the_defaults] if spec.has_containment else []),
        check_prototypes_depend_only_on_their_examples,
        check_training_and_serialization,
    ]


def check_geometry_file(settings: Settings) -> None:
    """Raise InputError if the user's geometry fails a required check."""
    if settings.geometry_file:
        require_checks(settings.model, list_required_checks(settings), settings)

"""Each loss term against arithmetic on a table of probabilities, with no tensor operations."""

from math import exp, log, log1p, sqrt

import pytest
import torch

from core.config.settings import Settings
from core.geometry.boxes.geometry import BoxGeometry
from core.geometry.losses import (
    ContainmentLoss,
    EmbeddedEpisode,
    EpisodeLabels,
    ParentLoss,
    SenseLoss,
    compute_containment_loss,
)
from core.geometry.vectors import MetricWsdGeometry

# The prototypes are animal, dog, puppy and tree. The queries are a dog, and a puppy that is not
# compared with its own prototype.
P_OF_PROTOTYPE = [[0.9, 0.8, 0.3, 0.1], [0.7, 0.6, 0.99, 0.2]]
P_OF_QUERY = [[0.04, 0.5, 0.6, 0.01], [0.09, 0.25, 0.99, 0.16]]
LABELS = EpisodeLabels(
    query_senses=torch.tensor([1, 2]),
    prototype_senses=torch.arange(4),
    compared_indices=torch.tensor([[1, 0, 3, 2], [-1, 1, 3, 0]]),
    is_same_lemma=torch.ones(2, 4).bool(),
    is_own_class=torch.tensor([[0, 1, 0, 0], [0, 0, 1, 0]]).bool(),
    is_parent=torch.tensor([[1, 0, 0, 0], [0, 1, 0, 0]]).bool(),
    is_self_or_ancestor=torch.tensor([[1, 1, 0, 0], [1, 1, 1, 0]]).bool(),
    is_self_or_descendant=torch.tensor([[0, 1, 1, 0], [0, 0, 1, 0]]).bool(),
)
POSITIVE_SUM, NEGATIVE_SUM = -log(0.9 * 0.8 * 0.7 * 0.6), -log(0.7 * 0.9 * 0.8)
CONTAINMENT_LOSS = POSITIVE_SUM / 4 + NEGATIVE_SUM / 3
# A candidate's weight is P(prototype | query) × √P(query | prototype).
PARENT_LOSS = (
    -log(0.9 * 0.2 / (0.9 * 0.2 + 0.1 * 0.1)) - log(0.6 * 0.5 / (0.7 * 0.3 + 0.6 * 0.5 + 0.2 * 0.4))
) / 2
HARMONIC_MEANS = [
    2 / (1 / a + 1 / b) for a, b in zip(P_OF_PROTOTYPE[0], P_OF_QUERY[0], strict=True)
]
SENSE_LOSS = -log(HARMONIC_MEANS[1] / sum(HARMONIC_MEANS))


class TableGeometry(BoxGeometry):
    def compute_pairwise_log_containment(self, x, y):
        return torch.tensor(P_OF_PROTOTYPE).log(), torch.tensor(P_OF_QUERY).log()


@pytest.mark.parametrize(
    ("term", "values", "expected"),
    [
        (ContainmentLoss, {}, CONTAINMENT_LOSS),
        (ContainmentLoss, {"negative_weight": 5}, POSITIVE_SUM / 4 + 5 * NEGATIVE_SUM / 3),
        (ContainmentLoss, {"negative_weight": None}, (POSITIVE_SUM + NEGATIVE_SUM) / 7),
        (ParentLoss, {"parent_weight": 2}, 2 * PARENT_LOSS),
        (SenseLoss, {"sense_weight": 3}, 3 * SENSE_LOSS),
    ],
)
def test_a_term_has_the_calculated_value(term, values, expected):
    settings = Settings(**values)
    episode = EmbeddedEpisode(TableGeometry(settings), torch.ones(2, 2), torch.ones(4, 2), LABELS)
    assert term(settings).compute_loss(episode).item() == pytest.approx(expected, rel=1e-5)


def test_a_region_geometrys_loss_is_the_weighted_sum():
    geometry = TableGeometry(Settings(parent_weight=0.5, sense_weight=0.25))
    expected = CONTAINMENT_LOSS + 0.5 * PARENT_LOSS + 0.25 * SENSE_LOSS
    loss = geometry.compute_loss(torch.ones(2, 2), torch.ones(4, 2), LABELS)
    assert loss.item() == pytest.approx(expected, rel=1e-5)
    log_containments = geometry.compute_pairwise_log_containment(None, None)
    assert compute_containment_loss(*log_containments, LABELS, geometry.settings) == loss


def test_the_loss_of_boxes_follows_the_gumbel_formula():
    """The query is [0, 1], and the prototypes are [-1, 2] and [0.5, 3], at temperature 1."""

    def compute_side(lows, highs):
        length = -log(sum(exp(-h) for h in highs)) - log(sum(map(exp, lows)))
        return log1p(exp(length - 2 * 0.5772156649))

    inside, across = (
        compute_side([0, low], [1, high]) / compute_side([0], [1])
        for low, high in ((-1, 2), (0.5, 3))
    )
    is_first = torch.tensor([[True, False]])
    labels = EpisodeLabels(None, None, torch.tensor([[1, 0]]), *[is_first] * 5)
    geometry = BoxGeometry(Settings(box_dim=1, gumbel_beta=1, parent_weight=0, sense_weight=0))
    queries = torch.tensor([[0.5, 0.5]], requires_grad=True)
    loss = geometry.compute_loss(queries, torch.tensor([[0.5, 1.5], [1.75, 1.25]]), labels)
    assert loss.item() == pytest.approx(-log(inside) - log(1 - across), rel=1e-5)


def test_metricwsds_loss_is_a_softmax_over_the_lemmas_senses():
    labels = LABELS._replace(
        compared_indices=torch.arange(4).expand(2, 4),
        is_same_lemma=torch.tensor([[1, 1, 0, 0], [0, 0, 1, 1]]).bool(),
    )
    queries, prototypes = torch.tensor([[1.0], [sqrt(2)]]), torch.tensor([[0.0], [1], [2], [3]])
    expected = (log1p(exp(-1)) + log1p(exp(sqrt(2)))) / 2
    loss = MetricWsdGeometry(Settings(model="metricwsd")).compute_loss(queries, prototypes, labels)
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_is_compared_omits_the_padding():
    assert LABELS.is_compared.int().tolist() == [[1, 1, 1, 1], [1, 1, 0, 1]]

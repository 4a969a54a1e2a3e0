"""The terms of the training loss, and the labels and embeddings of a step that they read."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from core.config.settings import Settings
from core.data.taxonomy import Taxonomy
from core.geometry.log_space import compute_log_harmonic_mean, log1mexp

MASKED_LOGIT = -1e9
REVERSE_CONTAINMENT_WEIGHT = 0.5
"""In the parent loss. All ancestors contain the query, so this term favours the smallest."""


class EpisodeLabels(NamedTuple):
    """Each `is_...` is a boolean [query, prototype] that describes the prototype."""

    query_senses: Tensor
    prototype_senses: Tensor
    """Both are sense ids."""
    compared_indices: Tensor
    """[query, slot]: the prototypes that `n_c` and the strategy gave it, padded with -1."""
    is_same_lemma: Tensor
    """All true in a sense episode, whose prototypes pool a sense's lemmas."""
    is_own_class: Tensor
    is_parent: Tensor
    is_self_or_ancestor: Tensor
    is_self_or_descendant: Tensor

    @property
    def is_compared(self) -> Tensor:
        """A loss should ignore the other pairs: those prototypes are there for other queries."""
        query_count, prototype_count = self.is_parent.shape
        mask = self.is_parent.new_zeros(query_count, prototype_count + 1)
        return mask.scatter_(1, self.compared_indices + 1, True)[:, 1:]

    def select_compared(self, mask: Tensor) -> Tensor:
        """Reduce a boolean [query, prototype] to [query, slot]. Padding is false."""
        return mask.gather(1, self.compared_indices.clamp(min=0)) & (self.compared_indices >= 0)


@dataclass(frozen=True)
class EmbeddedEpisode:
    geometry: Any
    """The run's `RegionGeometry`."""
    queries: Tensor
    prototypes: Tensor
    """Both have one embedding per row, with gradients."""
    labels: EpisodeLabels
    pairwise_log_containments: tuple[Tensor, Tensor] | None = None
    """Those of all [query, prototype] pairs, if the caller has already computed them."""

    @cached_property
    def log_containments(self) -> tuple[Tensor, Tensor]:
        """log P(prototype | query) and log P(query | prototype), as [query, slot]."""
        indices = self.labels.compared_indices.clamp(min=0)
        if pairwise := self.pairwise_log_containments:
            return pairwise[0].gather(1, indices), pairwise[1].gather(1, indices)
        return self.geometry.compute_indexed_log_containment(self.queries, self.prototypes, indices)


class LossTerm(Protocol):
    settings: Settings
    graph: Taxonomy | None
    """The sense graph, which the labels' sense ids index. Only an `extra_loss` is given it."""

    def __init__(self, settings: Settings, graph: Taxonomy | None = None) -> None:
        self.settings, self.graph = settings, graph

    @abstractmethod
    def compute_loss(self, episode: EmbeddedEpisode) -> Tensor:
        """Return a scalar, with its weight applied."""


class ContainmentLoss(LossTerm):
    """Binary cross-entropy of P(prototype | query), which is 1 for its own sense or an ancestor."""

    def compute_loss(self, episode: EmbeddedEpisode) -> Tensor:
        (log_p, _), labels = episode.log_containments, episode.labels
        is_positive = labels.select_compared(labels.is_self_or_ancestor).to(log_p.dtype)
        is_negative = (labels.compared_indices >= 0).to(log_p.dtype) - is_positive
        positive_loss = -(log_p * is_positive).sum()
        negative_loss = -(log1mexp(log_p) * is_negative).sum()
        positive_count, negative_count = is_positive.sum(), is_negative.sum()
        if (weight := self.settings.negative_weight) is None:  # Equation 3.6.
            return (positive_loss + negative_loss) / (positive_count + negative_count)
        positive_loss = positive_loss / positive_count.clamp(min=1)
        return positive_loss + weight * negative_loss / negative_count.clamp(min=1)


class ParentLoss(LossTerm):
    """A softmax for the parent. Masking the query's sense and descendants simulates a new sense."""

    def compute_loss(self, episode: EmbeddedEpisode) -> Tensor:
        (log_p, log_reverse), labels = episode.log_containments, episode.labels
        return self.settings.parent_weight * compute_softmax_loss(
            log_p + REVERSE_CONTAINMENT_WEIGHT * log_reverse,
            labels.select_compared(labels.is_parent),
            labels.select_compared(~labels.is_self_or_descendant),
        )


class SenseLoss(LossTerm):
    """A softmax for the query's own sense, by the harmonic mean of the two containments."""

    def compute_loss(self, episode: EmbeddedEpisode) -> Tensor:
        labels = episode.labels
        return self.settings.sense_weight * compute_softmax_loss(
            compute_log_harmonic_mean(*episode.log_containments),
            labels.select_compared(labels.is_own_class),
            labels.compared_indices >= 0,
        )


def compute_region_loss(episode: EmbeddedEpisode, settings: Settings) -> Tensor:
    """Return the sum of the built-in terms."""
    terms: list[LossTerm] = [ContainmentLoss(settings)]
    terms += [ParentLoss(settings)] if settings.parent_weight else []
    terms += [SenseLoss(settings)] if settings.sense_weight else []
    return torch.stack([term.compute_loss(episode) for term in terms]).sum()


def compute_containment_loss(
    log_containment: Tensor, log_reverse: Tensor, labels: EpisodeLabels, settings: Settings
) -> Tensor:
    """Return the same from [query, prototype] values. Users' stored geometries may call it."""
    no_embeddings, pairwise = log_containment[:0], (log_containment, log_reverse)
    episode = EmbeddedEpisode(None, no_embeddings, no_embeddings, labels, pairwise)
    return compute_region_loss(episode, settings)


def compute_softmax_loss(
    logits: Tensor, is_correct: Tensor, is_candidate: Tensor | None = None
) -> Tensor:
    """Return the mean cross-entropy over the candidate columns, of rows with a correct column."""
    if is_candidate is not None:
        logits = logits.where(is_candidate, MASKED_LOGIT)
    # For any correct column, this difference is log P(correct). log_softmax is one fused kernel.
    correct_logits = logits.where(is_correct, MASKED_LOGIT)
    columns = correct_logits.argmax(1, keepdim=True)
    losses = correct_logits.log_softmax(1).gather(1, columns) - logits.log_softmax(1).gather(
        1, columns
    )
    has_correct = is_correct.gather(1, columns)
    return (losses * has_correct).sum() / has_correct.sum().clamp(min=1)

"""The training losses, over an episode's [query, prototype] scores."""

from typing import NamedTuple

from torch import Tensor

from core.config.settings import Settings
from core.geometry.log_space import compute_log_harmonic_mean, log1mexp

MASKED_LOGIT = -1e9
REVERSE_CONTAINMENT_WEIGHT = 0.5
"""In the parent loss. All ancestors contain the query, so this term favours the smallest."""


class EpisodeLabels(NamedTuple):
    """Each is a boolean [query, prototype] that describes the prototype."""

    is_same_lemma: Tensor
    """All true in a sense episode, whose prototypes pool a sense's lemmas."""
    is_own_class: Tensor
    is_parent: Tensor
    is_self_or_ancestor: Tensor
    is_self_or_descendant: Tensor


def compute_containment_loss(
    log_containment: Tensor, log_reverse: Tensor, labels: EpisodeLabels, settings: Settings
) -> Tensor:
    """`log_containment` is log P(prototype | query), and `log_reverse` log P(query | prototype)."""
    loss = _compute_binary_cross_entropy(
        log_containment, labels.is_self_or_ancestor, settings.negative_weight
    )
    if settings.parent_weight:
        # Masking the query's own sense and its descendants simulates a new sense.
        logits = log_containment + REVERSE_CONTAINMENT_WEIGHT * log_reverse
        parent_loss = compute_softmax_loss(logits, labels.is_parent, ~labels.is_self_or_descendant)
        loss = loss + settings.parent_weight * parent_loss
    if settings.sense_weight:
        logits = compute_log_harmonic_mean(log_containment, log_reverse)
        sense_loss = compute_softmax_loss(logits, labels.is_own_class)
        loss = loss + settings.sense_weight * sense_loss
    return loss


def _compute_binary_cross_entropy(
    log_p: Tensor, is_positive: Tensor, negative_weight: float | None
) -> Tensor:
    positive_weights = is_positive.to(log_p.dtype)
    negative_weights = 1 - positive_weights
    positive_loss = -(log_p * positive_weights).sum()
    negative_loss = -(log1mexp(log_p) * negative_weights).sum()
    if negative_weight is None:
        return (positive_loss + negative_loss) / log_p.numel()  # Equation 3.6.
    positive_count, negative_count = (
        w.sum().clamp(min=1) for w in (positive_weights, negative_weights)
    )
    return positive_loss / positive_count + negative_weight * negative_loss / negative_count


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

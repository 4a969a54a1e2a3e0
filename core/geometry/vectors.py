"""The thesis's baselines with one vector per sense (section 4.2): BERT-NN and MetricWSD."""

import torch
import torch.nn.functional as F
from torch import Tensor

from core.encoding.head import Head
from core.geometry.losses import EpisodeLabels, compute_softmax_loss
from core.geometry.protocol import Geometry, Rankings

PROJECTION_WIDTH = 256
QUERY_BATCH_SIZE = 256


class BertNnGeometry(Geometry):
    """Nearest neighbours among the encoder's own vectors, by dot product."""

    def create_head(self, encoder_width: int) -> Head:
        return Head.create_identity(encoder_width, trainable=False)

    def compute_loss(self, queries: Tensor, prototypes: Tensor, labels: EpisodeLabels) -> Tensor:
        """A softmax over the senses of the query's lemma."""
        logits = queries @ prototypes.T
        is_candidate = labels.is_same_lemma & labels.is_compared
        return compute_softmax_loss(logits, labels.is_own_class & is_candidate, is_candidate)

    def compute_similarity(self, queries: Tensor, prototypes: Tensor) -> Tensor:
        return (queries * prototypes).sum(-1).double()

    def compute_scores(self, queries: Tensor, prototypes: Tensor) -> dict[str, Tensor]:
        """Return no columns: `CosineFeatures` already compares the encoder's vectors."""
        return {}

    def rank_hypernyms(self, queries: Tensor, prototypes: Tensor, count: int) -> Rankings:
        available = min(count, len(prototypes))
        batches = queries.split(QUERY_BATCH_SIZE)
        nearest = torch.cat([(batch @ prototypes.T).topk(available).indices for batch in batches])
        return {None: F.pad(nearest, (0, count - available), value=-1)}


class MetricWsdGeometry(BertNnGeometry):
    """BERT-NN trained as a prototypical network."""

    def create_head(self, encoder_width: int) -> Head:
        settings = self.settings
        if settings.hidden:
            return Head(encoder_width, PROJECTION_WIDTH, settings.hidden, settings.dropout)
        # MetricWSD in the thesis has no head. With a frozen encoder it needs one to train.
        return Head.create_identity(encoder_width, trainable=not settings.train_layers)

    def compute_scores(self, queries: Tensor, prototypes: Tensor) -> dict[str, Tensor]:
        """The cosine is shifted so that its maximum is 0, like a log probability's."""
        return {"embedding_cosine": F.cosine_similarity(queries, prototypes, dim=-1) - 1}

    def compute_pairwise_scores(self, queries: Tensor, prototypes: Tensor) -> dict[str, Tensor]:
        return {"embedding_cosine": F.normalize(queries) @ F.normalize(prototypes).T - 1}

"""A network with its training set, and the SenseModel that their current weights define."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from core.config.settings import Settings
from core.data.inventory import TrainingSet
from core.encoding.encoder import Encoder
from core.encoding.pretrained import deserialize_model
from core.evaluation.items import EvaluationItems
from core.inference.feature_extractor import CandidateFeatures, FeatureExtractor
from core.inference.model import Calibration, SenseModel
from core.inference.network import Network
from core.inference.provenance import Provenance
from core.inference.queries import Queries
from core.inference.scoring import CandidateScorer
from core.inference.sense_vectors import SenseVectors
from core.training.inputs import Inputs
from core.utils.arrays import Array


@dataclass
class _FeatureCache:
    """What does not depend on the head. Frozen runs with equal keys share it within a process."""

    key: object
    training_set: TrainingSet
    provenance: Provenance
    items_by_split: dict[str, EvaluationItems] = field(default_factory=dict)
    extractor: FeatureExtractor | None = None
    by_rows: dict[bytes, CandidateFeatures] = field(default_factory=dict)


def _get_feature_cache(
    settings: Settings, inputs: Inputs, device: torch.device, splits: tuple[str, ...]
) -> _FeatureCache:
    """Only the latest key's is retained, which bounds the memory."""
    groups = [spec.name for spec in settings.feature_group_specs]
    key = groups, settings.glosses, settings.uses_documents, settings.prototype_examples
    shared = {} if settings.train_layers else inputs.shared_results
    if (name := f"features {device} {splits}") not in shared or shared[name].key != key:
        training_set = TrainingSet.from_dataset(
            inputs.dataset, splits, settings.glosses, settings.uses_documents
        )
        shared[name] = _FeatureCache(key, training_set, Provenance.from_dataset(inputs.dataset))
    return shared[name]


class ModelBuilder:
    """With a frozen encoder, it fits and extracts the features once and reuses them."""

    def __init__(
        self, settings: Settings, inputs: Inputs, device: torch.device, splits: tuple[str, ...]
    ) -> None:
        """`splits` are those to train on."""
        self.settings, self.inputs, self.device = settings, inputs, device
        self._features = _get_feature_cache(settings, inputs, device, splits)
        self.full_set = self._features.training_set
        # Each of these sets is a subset of the one before it.
        self.encoded_set = self.full_set.select_rows(inputs.is_encoded[self.full_set.rows])
        self.prototype_set = self.encoded_set.sample_examples(settings.prototype_examples)
        self.inventory = self.encoded_set.inventory
        # PyTorch warns that Ray's arrays are read-only. This tensor is never written.
        with warnings.catch_warnings(action="ignore"):
            self.frozen_vectors = torch.as_tensor(inputs.vectors, device=device)

        targets = inputs.find_targets(np.arange(len(inputs.is_encoded)))
        self._targets = torch.tensor(targets, device=device)
        encoder = None
        if settings.train_layers:
            assert inputs.encoder_weights
            pretrained_model = deserialize_model(inputs.encoder_weights)
            encoder = Encoder(pretrained_model, settings.train_layers, settings.pooling)
            encoder.move_to_device(device)
        torch.manual_seed(settings.seed)
        self.network = Network(settings, self.frozen_vectors.shape[1], encoder).to(device)
        self._frozen_samples = self.frozen_vectors[targets[self.prototype_set.rows]]
        self.network.head.fit_standardization(self._frozen_samples.float())

    def compute_sense_vectors(self) -> Array:
        """Return each sense's direction in the frozen encoder, even if the run fine-tunes it."""
        vectors = self._frozen_samples.cpu().float()
        return SenseVectors.from_examples(self.prototype_set, vectors).directions.numpy()

    def encode_rows(self, rows: Array, device_rows: Tensor | None = None) -> Tensor:
        """`device_rows` is `rows`, if that is already on the device."""
        if self.network.encoder and len(rows):
            inputs = self.inputs
            return self.network.encoder(
                inputs.tokens, inputs.find_targets(rows), inputs.trunk_states
            )
        index = torch.as_tensor(rows, device=self.device) if device_rows is None else device_rows
        return self.frozen_vectors.index_select(0, self._targets.index_select(0, index)).float()

    @torch.no_grad()
    def build_model(self, calibration: Calibration | None = None) -> SenseModel:
        """The model shares the network, so it is valid only until the next training step."""
        network, prototype_set = self.network.eval(), self.prototype_set
        vectors = self.encode_rows(prototype_set.rows) if network.encoder else self._frozen_samples
        embeddings, features = network.embed_vectors(vectors), self._features
        if features.extractor is None or network.encoder:
            dataset, features.by_rows = self.inputs.dataset, {}
            spans = dataset.spans[prototype_set.rows].tolist()
            contexts = [(dataset.texts[text_id], start, end) for text_id, start, end in spans]
            rows = dataset.get_rows("definitions")
            definitions = (
                self.encode_rows(rows[np.argsort(dataset.sense_ids[rows])]) if len(rows) else None
            )
            features.extractor = FeatureExtractor.from_examples(
                self.settings, prototype_set, self.full_set, contexts, vectors.float(), definitions
            )
        sense_ids = torch.as_tensor(prototype_set.sense_ids, device=self.device)
        return SenseModel(
            settings=self.settings,
            encoder_fingerprint=self.inputs.encoder_fingerprint,
            network=network,
            prototypes=network.geometry.compute_prototypes(
                embeddings, sense_ids, len(self.inventory.graph)
            ),
            extractor=features.extractor,
            provenance=features.provenance,
            calibration=calibration,
        )

    @torch.no_grad()
    def build_queries(self, rows: Array) -> Queries:
        return Queries.from_dataset(
            self.inputs.dataset,
            rows,
            self.inventory,
            self.encode_rows,
            self.encoded_set.document_ids,
        )

    def build_items(self, split: str) -> EvaluationItems:
        if split not in (items := self._features.items_by_split):
            items[split] = EvaluationItems.from_dataset(
                self.inputs.dataset, self.inventory, split, self.settings.uses_documents
            )
        return items[split]

    def score_items(self, model: SenseModel, items: EvaluationItems) -> CandidateScorer:
        """`model` must be the latest from `build_model`."""
        if (key := items.rows.tobytes()) not in (features := self._features.by_rows):
            features[key] = model.extractor.extract_features(
                self.build_queries(items.rows), np.flatnonzero(items.is_hypernym_item)
            )
        return model.score_candidates(features[key])

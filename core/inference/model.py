"""SenseModel, the one model behind dev scoring, testing, the baselines, export and prediction."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core import migrations
from core.config.settings import Settings
from core.data.inventory import Inventory
from core.data.lemmatizer import Lemmatizer
from core.data.lexicon import Lexicon
from core.encoding.encoder import Encoder
from core.geometry.protocol import Geometry
from core.inference.calibration.blend_rule import BlendRule, fit_blend_rule
from core.inference.calibration.geometry_rule import GeometryRule, fit_geometry_rule
from core.inference.calibration.labels import GoldLabels
from core.inference.calibration.probabilities import (
    Probabilities,
    ProbabilityModel,
    fit_probability_model,
)
from core.inference.calibration.thesis_rule import ThesisRule, fit_thesis_rule
from core.inference.feature_extractor import CandidateFeatures, FeatureExtractor
from core.inference.network import Network
from core.inference.provenance import Provenance
from core.inference.queries import Queries, TaskPredictions
from core.inference.scoring import CandidateScorer, DecisionRule
from core.utils.archive import ArrayArchive
from core.utils.arrays import Array
from core.utils.errors import InputError
from core.utils.text import to_nfc


@dataclass(frozen=True)
class Calibration:
    """Everything that is fitted on dev. Testing, a refit and an export all reuse it."""

    blend: BlendRule
    thesis: ThesisRule
    geometry: GeometryRule | None
    probabilities: ProbabilityModel | None
    """These two are None if an earlier release fitted the others."""

    @staticmethod
    def from_labels(scorer: CandidateScorer, labels: GoldLabels, mask: Array) -> "Calibration":
        arguments = scorer, labels, mask
        return Calibration(
            blend := fit_blend_rule(*arguments),
            fit_thesis_rule(*arguments),
            fit_geometry_rule(*arguments),
            fit_probability_model(blend, *arguments),
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Calibration":
        return Calibration(
            BlendRule(**data["blend"]),
            ThesisRule(**data["thesis"]),
            data["geometry"] and GeometryRule(**data["geometry"]),
            data["probabilities"] and ProbabilityModel(**data["probabilities"]),
        )


@dataclass(frozen=True, kw_only=True)
class SenseModel:
    """Everything that prediction needs, except the pretrained encoder and its tokenizer."""

    settings: Settings
    encoder_fingerprint: str
    network: Network
    prototypes: Tensor
    """[sense of the inventory, embedding]"""
    extractor: FeatureExtractor
    provenance: Provenance
    calibration: Calibration | None = None
    """None until it is fitted on dev."""

    @property
    def inventory(self) -> Inventory:
        return self.extractor.inventory

    @property
    def lemmatizer(self) -> Lemmatizer:
        return Lemmatizer(self.inventory.id_by_lemma, self.inventory.graph.get_pos(0))

    @property
    def geometry(self) -> Geometry:
        return self.network.geometry

    @cached_property
    def lexicon(self) -> Lexicon:
        """The entire taxonomy or, if the model does not record it, the sense graph."""
        packed, graph = self.provenance.packed_taxonomy, self.inventory.graph
        root = graph.names[0]
        return Lexicon.unpack_links(packed, root) if len(packed) else Lexicon(graph, root)

    def find_sense(self, name: str) -> int:
        """Return its id in the inventory. The error says whether the taxonomy has it."""
        graph, lexicon, name = self.inventory.graph, self.lexicon, to_nfc(name).strip()
        if (taxonomy_sense := lexicon.find_sense(name)) is None:
            is_recorded = len(self.provenance.packed_taxonomy) > 0
            scope = (
                "the taxonomy" if is_recorded else "the model, which does not record its taxonomy"
            )
            hint = lexicon.suggest_sense(name)
            raise InputError(f"{name!r} does not name one sense of {scope}.{hint}")
        if (sense := graph.id_by_name.get(lexicon.taxonomy.names[taxonomy_sense])) is None:
            raise InputError(
                f"{name!r} is in the taxonomy, but not in the model, which has only the senses "
                f"under {graph.format_sense(0)} that it has examples of."
            )
        return sense

    def get_calibration(self) -> Calibration:
        if self.calibration is None:
            raise ValueError("The model is not calibrated. Fit a Calibration on dev first.")
        return self.calibration

    @property
    def decision_rule(self) -> DecisionRule:
        """The one that the setting `rule` selects."""
        calibration = self.get_calibration()
        return calibration.thesis if self.settings.rule == "thesis" else calibration.blend

    def predict(self, queries: Queries) -> TaskPredictions:
        return self.decision_rule.predict(
            self.score_queries(queries, np.arange(len(queries.lemmas)))
        )

    def compute_probabilities(self, scorer: CandidateScorer) -> Probabilities | None:
        """They are the blended rule's, so the thesis's rule has none."""
        calibration = self.get_calibration()
        if self.settings.rule == "thesis" or not calibration.probabilities:
            return None
        return calibration.probabilities.compute_probabilities(calibration.blend, scorer)

    def score_queries(self, queries: Queries, hypernym_queries: Array) -> CandidateScorer:
        """Training runs these two steps separately, to reuse the features."""
        return self.score_candidates(self.extractor.extract_features(queries, hypernym_queries))

    def score_candidates(self, features: CandidateFeatures) -> CandidateScorer:
        embeddings = self.network.embed_vectors(features.batch.queries.vectors)
        return CandidateScorer(self.geometry, self.prototypes, embeddings, features)

    def to_archive(self) -> ArrayArchive:
        archive = self.extractor.to_archive()
        archive.arrays["prototypes"] = self.prototypes.cpu().numpy()
        archive.set_section("weights", ArrayArchive(self.network.export_weights()))
        archive.set_section("provenance", ArrayArchive(dict(vars(self.provenance))))
        archive.metadata |= {
            "format": migrations.FORMAT_VERSION,
            "settings": self.settings.to_json(),
            "encoder_fingerprint": self.encoder_fingerprint,
            "calibration": self.get_calibration().to_json(),
        }
        return archive

    @staticmethod
    def from_archive(
        archive: ArrayArchive, device: torch.device, pretrained_model: Any = None
    ) -> "SenseModel":
        """With the Hugging Face `pretrained_model`, `network.encoder` is loaded too."""
        archive = migrations.migrate_model(archive)
        metadata = archive.metadata
        settings, encoder = Settings(**metadata["settings"]), None
        if pretrained_model is not None:
            encoder = Encoder(pretrained_model, settings.train_layers, settings.pooling)
            encoder.move_to_device(device)
        extractor = FeatureExtractor.from_archive(archive, settings, device)
        network = Network(settings, len(extractor.sense_vectors.center), encoder).to(device).eval()
        network.load_weights(archive.get_section("weights").arrays)
        return SenseModel(
            settings=settings,
            encoder_fingerprint=metadata["encoder_fingerprint"],
            network=network,
            prototypes=torch.tensor(archive.arrays["prototypes"], device=device),
            extractor=extractor,
            provenance=Provenance(**archive.get_section("provenance").arrays),
            calibration=Calibration.from_json(metadata["calibration"]),
        )

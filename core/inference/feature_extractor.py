"""Fitting, applying and storing a model's feature groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
import torch

from core.config.registry import FEATURE_GROUPS
from core.config.settings import Settings
from core.data.inventory import Inventory, TrainingSet
from core.data.term_names import normalize_name
from core.inference.candidates import find_sense_candidates
from core.inference.discourse import build_smoothing_matrix
from core.inference.features.protocol import (
    CandidateBatch,
    FeatureGroup,
    FeatureTable,
    GeometryScores,
    State,
    Task,
    TaskFeatures,
    TrainingExamples,
)
from core.inference.queries import Queries
from core.inference.sense_vectors import SenseVectors
from core.inference.shortlist import retrieve_hypernym_candidates
from core.utils.archive import ArrayArchive
from core.utils.arrays import Array
from core.utils.errors import InputError
from core.utils.registry import resolve_class


def create_feature_group(name: str) -> FeatureGroup:
    return resolve_class(FEATURE_GROUPS[name].implementation)()


@dataclass(frozen=True)
class CandidateFeatures:
    """The candidates of some queries, with the features that do not depend on the head."""

    batch: CandidateBatch
    states: dict[str, State]
    features_by_group: dict[str, TaskFeatures]

    def merge_tables(self, scores: GeometryScores) -> TaskFeatures:
        """Return one table per task, with the features that depend on the geometry added."""
        merged = dict.fromkeys(get_args(Task), FeatureTable())
        for name, features in self.features_by_group.items():
            group = create_feature_group(name)
            geometry_features = group.compute_geometry_features(
                self.states[name], self.batch, scores
            )
            for task, table in (*features.items(), *geometry_features.items()):
                merged[task] |= table
        return merged


@dataclass(frozen=True)
class FeatureExtractor:
    inventory: Inventory
    sense_vectors: SenseVectors
    states: dict[str, State]
    """By feature group, in the dtype that each is stored in."""
    uses_documents: bool

    @staticmethod
    def from_examples(
        settings: Settings,
        prototype_set: TrainingSet,
        full_set: TrainingSet,
        contexts: list[tuple[str, int, int]],
        vectors: torch.Tensor,
        definition_vectors: torch.Tensor | None = None,
    ) -> "FeatureExtractor":
        """`contexts` and `vectors` are those of `prototype_set`."""
        sense_vectors = SenseVectors.from_examples(prototype_set, vectors)
        examples = TrainingExamples(
            prototype_set=prototype_set,
            full_set=full_set,
            contexts=contexts,
            unit_vectors=sense_vectors.to_unit_vectors(vectors),
            sense_vectors=sense_vectors,
            definition_vectors=definition_vectors,
        )
        states = {
            spec.name: create_feature_group(spec.name).fit_state(examples)
            for spec in settings.feature_group_specs
        }
        return FeatureExtractor(
            prototype_set.inventory, sense_vectors, states, settings.uses_documents
        )

    @cached_property
    def _float_states(self) -> dict[str, State]:
        return {
            name: {key: tensor.to(self.sense_vectors.center) for key, tensor in state.items()}
            for name, state in self.states.items()
        }

    def build_batch(self, queries: Queries, hypernym_queries: Array) -> CandidateBatch:
        """Only the queries at the indices `hypernym_queries` get hypernym candidates."""
        inventory, sense_vectors = self.inventory, self.sense_vectors
        unit_vectors = sense_vectors.to_unit_vectors(queries.vectors)
        possible_lemmas = queries.possible_lemmas
        senses, smoothing = find_sense_candidates(inventory, possible_lemmas), None
        if self.uses_documents:
            word_ids = np.unique([*map(" ".join, possible_lemmas)], return_inverse=True)[1]
            smoothing = build_smoothing_matrix(senses, unit_vectors, word_ids, queries.document_ids)
        own_senses = None
        if queries.terms:  # Its hypernyms are ranked as if it were new.
            own_senses = inventory.find_terms(queries.terms.names)
            possible_lemmas = [(normalize_name(name),) for name in queries.terms.names]
        return CandidateBatch(
            inventory=inventory,
            sense_vectors=sense_vectors,
            queries=queries,
            unit_vectors=unit_vectors,
            lemma_ids=inventory.find_lemma_ids(queries.lemmas),
            senses=senses,
            hypernyms=retrieve_hypernym_candidates(
                inventory,
                sense_vectors,
                unit_vectors,
                possible_lemmas,
                hypernym_queries,
                own_senses,
            ),
            smoothing_matrix=smoothing,
        )

    def extract_features(self, queries: Queries, hypernym_queries: Array) -> CandidateFeatures:
        batch, states = self.build_batch(queries, hypernym_queries), self._float_states
        features = {
            name: create_feature_group(name).compute_features(state, batch)
            for name, state in states.items()
        }
        return CandidateFeatures(batch, states, features)

    def to_archive(self) -> ArrayArchive:
        archive, groups = ArrayArchive(), ArrayArchive()
        for name, state in self.states.items():
            groups.set_section(name, _to_archive(state))
        sense_vectors = {key: tensor.half() for key, tensor in vars(self.sense_vectors).items()}
        archive.set_section("inventory", self.inventory.to_archive())
        archive.set_section("sense_vectors", _to_archive(sense_vectors))
        archive.set_section("features", groups)
        return archive

    @staticmethod
    def from_archive(
        archive: ArrayArchive, settings: Settings, device: torch.device
    ) -> "FeatureExtractor":
        groups = archive.get_section("features")
        for name in groups.metadata:
            if name not in FEATURE_GROUPS:
                raise InputError(f"The model uses the feature group {name}. Install its plugin.")
        sense_vectors = _to_tensors(archive.get_section("sense_vectors"), device)
        return FeatureExtractor(
            Inventory.from_archive(archive.get_section("inventory")),
            SenseVectors(**{key: tensor.float() for key, tensor in sense_vectors.items()}),
            {name: _to_tensors(groups.get_section(name), device) for name in groups.metadata},
            settings.uses_documents,
        )


def _to_archive(tensors: State) -> ArrayArchive:
    return ArrayArchive({key: tensor.cpu().numpy() for key, tensor in tensors.items()})


def _to_tensors(archive: ArrayArchive, device: torch.device) -> State:
    return {key: torch.tensor(array, device=device) for key, array in archive.arrays.items()}

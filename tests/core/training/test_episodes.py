import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from core.config.settings import Settings
from core.data.build import load_dataset
from core.data.inventory import TrainingSet
from core.training.episodes import SenseEpisodeSampler


@pytest.fixture
def training(toy_settings):
    return TrainingSet.from_dataset(load_dataset(Settings(**toy_settings)), ("train",))


@given(
    st.sampled_from(["random", "neighbors"]),
    st.integers(2, 40),
    st.integers(1, 6),
    st.integers(1, 6),
    st.integers(1, 9),
)
def test_an_epoch_makes_each_sense_the_target_once(training, strategy, n_c, n_s, n_q, targets):
    settings = Settings(strategy=strategy, n_c=n_c, n_s=n_s, n_q=n_q, targets_per_episode=targets)
    sense_by_row = dict(zip(training.rows, training.sense_ids, strict=True))
    counts, all_targets = training.inventory.example_counts, []
    for episode in SenseEpisodeSampler(training, settings).sample_epoch(np.random.default_rng(n_c)):
        queries, prototypes = episode.query_senses, episode.prototype_senses
        senses = [*prototypes[episode.prototype_ids], *queries]
        assert [sense_by_row[row] for row in episode.rows] == senses
        labels, graph = episode.to_tensors(torch.device("cpu"))[2], training.inventory.graph
        ancestors, pairs = graph.ancestor_matrix.toarray(), np.ix_(queries, prototypes)
        assert (labels.is_parent.numpy() == graph.parent_matrix.toarray()[pairs]).all()
        assert (labels.is_self_or_ancestor.numpy() == ancestors[pairs]).all()
        assert (labels.is_self_or_descendant.numpy() == ancestors.T[pairs]).all()
        assert len(set(episode.rows)) == len(episode.rows)
        assert len(set(senses)) == min(n_c, np.count_nonzero(counts))
        assert np.bincount(episode.prototype_ids).max() <= n_s
        for target in set(queries):
            assert (queries == target).sum() == np.clip(counts[target] - n_s, 1, n_q)
            assert (target in prototypes) == (counts[target] > 1)
            all_targets.append(target)
    assert sorted(all_targets) == np.flatnonzero(counts).tolist()


def test_s_n_takes_parents_children_and_siblings_and_samples_them_if_they_exceed_n_c(training):
    graph = training.inventory.graph
    target = graph.id_by_name["vegetable"]
    required = {target, *graph.parents[target]}
    neighbors = required | {s for s, parents in enumerate(graph.parents) if required & set(parents)}

    def sample_senses(strategy, n_c, seed=0):
        sampler = SenseEpisodeSampler(training, Settings(strategy=strategy, n_c=n_c, rivals=False))
        return frozenset(sampler.sample_senses(np.array([target]), np.random.default_rng(seed)))

    assert sample_senses("neighbors", len(neighbors)) == neighbors
    assert sample_senses("random", len(neighbors)) != neighbors
    samples = {sample_senses("neighbors", 4, seed) for seed in range(9)}
    assert len(samples) > 1 and all(required < sample < neighbors for sample in samples)

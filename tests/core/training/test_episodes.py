import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from core.config.settings import Settings
from core.data.build import load_dataset
from core.data.inventory import TrainingSet
from core.testing.synthetic import create_frozen_inputs
from core.training.episodes import SenseEpisodeSampler
from core.training.sense_sets import SenseSetSampler
from core.training.strategies import RandomStrategy
from core.training.trainer import Trainer
from core.utils.errors import RunError

STRATEGIES = st.sampled_from(["random", "neighbors"])


@pytest.fixture(scope="module")
def training(toy_settings):
    return TrainingSet.from_dataset(load_dataset(Settings(**toy_settings)), ("train",))


@pytest.fixture(scope="module")
def large_training():
    return TrainingSet.from_dataset(create_frozen_inputs(500, 2000, 2).dataset, ("train",))


def sample_epoch(training, seed=0, **values):
    sampler = SenseEpisodeSampler(training, Settings(**values), None)
    return list(sampler.sample_epoch(np.random.default_rng(seed)))


def list_sets(episodes):
    """Return each query's sense, and the senses that it is compared with."""
    return [
        (target, e.prototype_senses[indices[indices >= 0]].tolist())
        for e in episodes
        for target, indices in zip(e.query_senses.tolist(), e.compared_indices, strict=True)
    ]


def find_neighbors(graph, target):
    family = {target, *graph.parents[target]}
    return {sense for sense, parents in enumerate(graph.parents) if family & set(parents)}


@given(STRATEGIES, st.integers(2, 40), st.integers(1, 6), st.integers(1, 6), st.integers(1, 9))
def test_an_epoch_makes_each_sense_the_target_once(training, strategy, n_c, n_s, n_q, targets):
    sense_by_row = dict(zip(training.rows, training.sense_ids, strict=True))
    counts, all_targets, graph = training.inventory.example_counts, [], training.inventory.graph
    values = {"strategy": strategy, "n_c": n_c, "n_s": n_s, "n_q": n_q}
    for episode in sample_epoch(training, n_c, **values, targets_per_episode=targets):
        queries, prototypes = episode.query_senses, episode.prototype_senses
        senses = [*prototypes[episode.prototype_ids], *queries]
        assert [sense_by_row[row] for row in episode.rows] == senses
        labels = episode.to_tensors(torch.device("cpu"))[2]
        ancestors, pairs = graph.ancestor_matrix.toarray(), np.ix_(queries, prototypes)
        assert (labels.is_parent.numpy() == graph.parent_matrix.toarray()[pairs]).all()
        assert (labels.is_self_or_ancestor.numpy() == ancestors[pairs]).all()
        assert (labels.is_self_or_descendant.numpy() == ancestors.T[pairs]).all()
        assert np.bincount(episode.prototype_ids).max() <= n_s
        assert labels.is_compared.any(0).all()
        for row, is_compared in zip(episode.query_rows, labels.is_compared.numpy(), strict=True):
            assert row not in episode.support_rows[is_compared[episode.prototype_ids]]
        for target, compared in list_sets([episode]):
            assert (queries == target).sum() == np.clip(counts[target] - n_s, 1, n_q)
            assert (target in compared) == (counts[target] > 1)
            assert len(set(compared)) == len(compared)
            assert len({target, *compared}) == min(n_c, np.count_nonzero(counts))
        all_targets += set(queries)
    assert sorted(all_targets) == np.flatnonzero(counts).tolist()


@given(STRATEGIES, st.integers(2, 600), st.booleans())
def test_steps_targets_and_queries_depend_on_neither_n_c_nor_the_strategy(
    large_training, strategy, n_c, rivals
):
    expected, actual = (
        [episode.query_rows.tolist() for episode in sample_epoch(large_training, **values)]
        for values in ({}, {"strategy": strategy, "n_c": n_c, "rivals": rivals})
    )
    assert actual == expected


class RecordingStrategy(RandomStrategy):
    """It offers only odd senses, so that its choices can be recognised."""

    def choose_senses(self, targets, count, rng):
        return [rng.permutation(np.arange(1, len(self.graph), 2))] * len(targets)


@pytest.mark.parametrize("n_c", [32, 64, 128])
def test_the_strategy_chooses_at_least_half_of_each_targets_negatives(large_training, n_c):
    inventory, settings = large_training.inventory, Settings(n_c=n_c)
    strategy = RecordingStrategy(settings, inventory.graph, None)
    sampler = SenseSetSampler(inventory, settings, strategy)
    targets = sampler.senses[::6]
    sets, shares = sampler.sample_sets(targets, np.random.default_rng(0))
    is_negative = ~np.take_along_axis(inventory.graph.ancestor_matrix[targets].toarray(), sets, 1)
    for senses, mask, share in zip(sets, is_negative, shares, strict=True):
        negatives = senses[mask]
        chosen_count = round(share * len(negatives))
        assert len(negatives) / 2 <= chosen_count < len(negatives)
        assert (negatives[-chosen_count:] % 2 == 1).all()


def test_a_target_has_its_rivals_only_if_that_is_set(large_training):
    entries = large_training.inventory.entry_matrix
    rivals = (entries.T @ entries).toarray()
    for is_set in (True, False):
        sets = list_sets(sample_epoch(large_training, n_c=64, rivals=is_set))
        has_rivals = all({*rivals[t].nonzero()[0]} <= {t, *senses} for t, senses in sets)
        assert has_rivals == is_set


def test_under_s_n_each_target_gets_its_own_children_and_siblings(large_training):
    graph = large_training.inventory.graph
    for strategy in ("neighbors", "random"):
        sets = list_sets(sample_epoch(large_training, n_c=64, strategy=strategy))
        has_family = [find_neighbors(graph, t) <= {t, *senses} for t, senses in sets]
        assert all(has_family) if strategy == "neighbors" else np.mean(has_family) < 0.3


def test_one_target_with_no_rivals_is_the_thesiss_episode(training):
    graph = training.inventory.graph
    target = graph.id_by_name["vegetable"]
    required = {target, *graph.parents[target]}
    neighbors = required | find_neighbors(graph, target)

    def sample_senses(strategy, n_c, seed=0):
        values = {"strategy": strategy, "n_c": n_c, "targets_per_episode": 1, "rivals": False}
        return frozenset({target, *dict(list_sets(sample_epoch(training, seed, **values)))[target]})

    assert sample_senses("neighbors", len(neighbors)) == neighbors
    samples = {sample_senses("neighbors", 4, seed) for seed in range(9)}
    assert len(samples) > 1 and all(required < sample < neighbors for sample in samples)
    samples = [sample_senses("random", 12, seed) for seed in range(30)]
    assert frozenset.intersection(*samples) == required
    assert frozenset.union(*samples) == {*np.flatnonzero(training.inventory.has_prototype)}


def sample_with_choices(training, choose_senses):
    settings = Settings(n_c=8, rivals=False)
    strategy = RandomStrategy(settings, training.inventory.graph, None)
    strategy.choose_senses = choose_senses
    sampler = SenseSetSampler(training.inventory, settings, strategy)
    return sampler.sample_sets(sampler.senses[-2:], np.random.default_rng(0))


def test_a_short_row_is_filled_at_random_and_lowers_the_share(training):
    sets, shares = sample_with_choices(training, lambda *_: [[], torch.arange(20)])
    assert [len(set(row)) for row in sets] == [8, 8]
    assert shares[0] == 0 and shares[1] >= 0.5


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (None, "array of sense ids for each of the 2 targets"),
        ([1, 2], "array of sense ids"),
        ([[1, 2]], "array of sense ids"),
        ([[1], [-1]], "integers from 0 to"),
        ([[1], [999]], "integers from 0 to"),
        ([[1], [0.5]], "integers from 0 to"),
        ([["dog"], ["cat"]], "integers from 0 to"),
        ([[True], [False]], "integers from 0 to"),
    ],
)
def test_invalid_choices_are_refused(training, choices, message):
    with pytest.raises(RunError, match=message):
        sample_with_choices(training, lambda *_: choices)


@pytest.mark.parametrize(
    ("model", "step_count", "has_strategy"),
    [("protobox", 7, True), ("metricwsd", 1, False), ("bert_nn", 0, False)],
)
def test_every_run_logs_its_episodes(prepare_run, model, step_count, has_strategy):
    metrics = Trainer(*prepare_run(model=model, epochs=1)).run_to_completion().metrics
    assert metrics["episode/steps_per_epoch"] == step_count
    share = metrics["episode/strategy_share"]
    assert 0.5 <= share < 1 if has_strategy else share == 0

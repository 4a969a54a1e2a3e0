import shutil
from dataclasses import replace

import numpy as np
import pytest

from core.evaluation.registry import HIERARCHY_SCORE
from core.migrations import LEMMA_SUMS_SECTION
from study.analysis.status_views import comparison_to_json, format_study_comparison
from study.analysis.study_difference import StudyWinner, compute_differences
from study.search.ranking import find_winner
from study.storage.checkpoints import read_result
from tests.support.invariants import open_repository
from tests.support.simulation import simulate_study


def compare_simulated_studies(directory, **second_options):
    def simulate_gain(name, gain, **options):
        def evaluate_params(params):
            seed = params.get("seed", 0) % 10
            return 0.2 * seed + gain * (1 + seed / 10), 0

        options = {"seed_count": 3} | options
        options["fixed"] = {"dev_fold": 0} | options.get("fixed", {})
        return simulate_study(directory, {"n_s": [1]}, evaluate_params, name=name, **options)

    repositories = [simulate_gain("a", 0), simulate_gain("b", 0.1, **second_options)]
    return comparison_to_json(repositories)["b"]["differences"], format_study_comparison(
        repositories
    )


def test_winners_are_paired_by_seed(tmp_path):
    (difference, _), text = compare_simulated_studies(tmp_path)
    assert (difference["metric"], difference["varies_over"]) == (HIERARCHY_SCORE, ["seeds"])
    assert "+0.110 (+0.085 to +0.135)" in text


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"fixed": {"seed": 10}}, "+0.110 (-0.355 to +0.575)"), ({"seed_count": 1}, "(unknown)")],
)
def test_winners_with_no_common_seeds_are_not_paired(tmp_path, options, expected):
    assert expected in compare_simulated_studies(tmp_path, **options)[1]


def test_single_runs_are_paired_by_test_lemma(finished_store, tmp_path):
    repository = open_repository(shutil.copytree(finished_store, tmp_path / "store"), "toy")
    first = find_winner(trials := repository.list_trials())
    second = find_winner([trial for trial in trials if trial.number != first.trial.number])
    differences = compute_differences(*(StudyWinner(repository, r) for r in (first, second)))
    by_metric, name = {d.metric: d for d in differences}, "test/new_sense/geometry/recall"
    sums = read_result(repository, first.trial).get_section(LEMMA_SUMS_SECTION).arrays[name]
    assert np.divide(*sums.sum(1)) == pytest.approx(first.metrics[name])
    assert by_metric[HIERARCHY_SCORE].ci_low is None
    paired = [d for d in differences if d.varies_over == ["lemmas"]]
    assert paired and all(d.ci_low < d.mean < d.ci_high for d in paired)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"dev/hypernym/mrr", "test/hierarchy/score", "test/hypernym/mrr"}),
        ({"refit": True}, {"dev/hypernym/mrr", "test/hierarchy/score"}),
        ({"dev_fold": 1}, {"test/hierarchy/score"}),
    ],
)
def test_a_difference_is_given_only_on_the_same_items(finished_store, changes, expected):
    repository = open_repository(finished_store, "toy")
    space = replace(repository.space, fixed=repository.space.fixed | changes)
    first = find_winner(repository.list_trials())
    second = find_winner([replace(first.trial, space=space)])
    differences = compute_differences(*(StudyWinner(repository, r) for r in (first, second)))
    names = {"dev/hypernym/mrr", "test/hierarchy/score", "test/hypernym/mrr"}
    assert names & {difference.metric for difference in differences} == expected


def test_winners_are_compared_on_their_common_folds(tmp_path):
    def simulate_gain(name, gain, **options):
        def evaluate_params(params):
            return 0.1 * params.get("dev_fold", 0) + gain * (1 + params.get("seed", 0) / 10), 0

        return simulate_study(tmp_path, {"n_s": [1]}, evaluate_params, name=name, **options)

    repositories = [simulate_gain("a", 0, seed_count=4), simulate_gain("b", 0.1, seed_count=3)]
    assert "+0.110 (+0.085 to +0.135)" in format_study_comparison(repositories)

from dataclasses import replace

import pytest

from study.analysis.effects import EffectAnalysis
from study.analysis.findings import format_interval
from study.analysis.summary import OFFICIAL_F1, format_study_summary
from study.search.ranking import find_winner
from tests.support.invariants import open_repository


@pytest.fixture
def repository(finished_store):
    return open_repository(finished_store, "toy")


@pytest.mark.parametrize("test_set", ["senses.csv", "data/SemCor.data.xml"])
def test_official_f1_is_shown_beside_the_baselines_unless_test_is_semcor(repository, test_set):
    space = replace(repository.space, fixed=repository.space.fixed | {"test": test_set})
    winner = replace(find_winner(repository.list_trials()).trial, space=space)
    for metrics, value in zip(
        [winner.metrics, *repository.baselines.values()], (0.8, 0.6, 0.7), strict=True
    ):
        metrics[OFFICIAL_F1] = value
    text = format_study_summary(repository, [winner], EffectAnalysis())
    expected = (
        "Official F1 on test: winner 0.800, frequency baseline 0.600, frozen-encoder baseline 0.700"
    )
    assert (expected in text) == ("Official" in text) == (test_set == "senses.csv")


def test_the_gain_is_the_winner_minus_the_baseline_that_is_shown(repository):
    trials, name = repository.list_trials(), "test/new_sense/f1"
    gain = find_winner(trials).metrics[name] - repository.baselines["frozen-encoder baseline"][name]
    lines = format_study_summary(repository, trials, EffectAnalysis()).splitlines()
    index = next(index for index, line in enumerate(lines) if line.startswith("test: gain"))
    assert f"{gain:+.3f}" in lines[index] and " to " in lines[index + 1]


def test_a_stored_interval_of_zero_width_is_not_shown(repository):
    winner = find_winner(repository.list_trials())
    winner.intervals["test/wsd/accuracy"] = [0.5, 0.5]
    assert format_interval(winner, "test/wsd/accuracy") == "n/a"

"""What the outputs say of an unfinished study, one dev set, few items and missing intervals."""

import csv
import io
import json
from dataclasses import replace

import pytest

from core.utils.hashing import hash_values
from study import load_study
from study.analysis import status_views
from study.analysis.effects import analyze_study
from study.analysis.findings import describe_findings
from study.analysis.paper_tables import build_tables
from study.analysis.report import write_report
from study.analysis.summary import format_study_summary
from tests.support.simulation import open_simulated_study, run_simulated_trials, simulate_study

SEARCH, SECTIONS = {"n_s": [1, 2]}, {"factors": ["n_s"], "trials": 8, "fixed": {"epochs": 1}}


def evaluate_params(params):
    return params["n_s"] / 10 + int(hash_values(params), 16) % 100 / 5000, 0


def list_findings(repository):
    trials = repository.list_trials()
    return describe_findings(repository, trials, analyze_study(repository, trials))


@pytest.mark.parametrize("finished_count", [5, 8])
def test_every_output_of_an_unfinished_study_opens_with_its_progress(tmp_path, finished_count):
    repository = open_simulated_study(tmp_path, SEARCH, **SECTIONS)
    run_simulated_trials(repository, evaluate_params, max_count=finished_count)
    trials, result = repository.list_trials(), load_study("s", repository.store.path)
    paths = write_report(repository, tmp_path / "report.html")
    openings = [
        format_study_summary(repository, trials, analyze_study(repository, trials))[:100],
        status_views.format_leaderboard(repository, 9)[:100],
        status_views.format_study_list([repository]),
        status_views.format_study_comparison([repository] * 2).splitlines()[2],
        json.dumps(status_views.study_to_json(repository)["findings"][0]),
        repr(result)[:100],
        paths[-1].read_text(encoding="utf-8").partition("</h1>")[2][:100],
        *(path.read_text(encoding="utf-8") for path in paths if path.suffix in (".csv", ".svg")),
        *(table.partition("toprule")[0] for table in result.tables.values()),
    ]
    is_provisional = finished_count < 8
    assert len(openings) > 15 and result.progress.is_provisional == is_provisional
    assert {"Provisional: 5 of 8 runs" in text for text in openings} == {is_provisional}
    assert ("Winner so far" in repr(result)) == is_provisional


def test_a_study_that_its_time_limit_stopped_is_provisional(tmp_path):
    repository = simulate_study(tmp_path, SEARCH, evaluate_params, time="0.001s", **SECTIONS)
    assert list_findings(repository)[0].startswith("Provisional: 1 of 8 runs are done")


@pytest.mark.parametrize(
    ("fixed", "expected"),
    [({}, None), ({"dev_fold": 3}, "dev_fold 3."), ({"dev": "semeval2007"}, "semeval2007.")],
)
def test_the_findings_say_if_they_hold_for_one_dev_set(tmp_path, fixed, expected):
    repository = simulate_study(tmp_path, SEARCH, evaluate_params, **SECTIONS | {"fixed": fixed})
    folds = {trial.settings.dev_fold for trial in repository.list_trials()}
    assert folds == ({fixed.get("dev_fold", 0)} if fixed else {0, 1, 2, 3})
    text = " ".join(list_findings(repository))
    assert f"hold for one dev set, {expected}" in text if expected else "one dev set" not in text
    assert ("dev fold" in analyze_study(repository, repository.list_trials()).method) != bool(fixed)


@pytest.mark.parametrize(("count", "is_mentioned"), [(1, True), (900, False)])
def test_the_findings_name_a_metric_with_very_few_items(tmp_path, count, is_mentioned):
    repository = simulate_study(tmp_path, SEARCH, evaluate_params)
    repository.set_attribute("item_counts", {"": {"dev": {"hierarchy_pairs": count}, "test": {}}})
    expected = "very few items: dev score and false cont. on 1 hypernym pair."
    assert (expected in " ".join(list_findings(repository))) == is_mentioned


@pytest.fixture
def winner_with_gains(tmp_path):
    repository = simulate_study(tmp_path, {"n_s": [1]}, evaluate_params)
    (trial,) = repository.list_trials()
    metrics = {"test/wsd/accuracy": 0.125, "test/wsd/gain/accuracy": 0.5}
    metrics |= {"test/hypernym/gain/mrr": 0.1, "test/new_sense/gain/f1": 0.2}
    intervals = {"test/wsd/accuracy": [0, 0.47], "test/hypernym/gain/mrr": [-0.1, 0.2]}
    intervals |= {"test/new_sense/gain/f1": [0.1, 0.4]}
    vars(trial)["outcome"] = replace(
        trial.outcome, metrics=trial.metrics | metrics, intervals=intervals
    )
    return repository


def test_a_gain_with_no_interval_is_not_tested(winner_with_gains):
    expected = (
        "not tested, with too few lemmas, for WSD; significant for new F1; not significant for hyp"
    )
    assert expected in " ".join(list_findings(winner_with_gains))


def test_a_bootstrap_interval_keeps_its_two_ends(winner_with_gains, tmp_path):
    trials = winner_with_gains.list_trials()
    table = build_tables(
        winner_with_gains, trials, analyze_study(winner_with_gains, trials)
    ).winner[0]
    row = next(csv.DictReader(io.StringIO(table.to_csv().decode("utf-8-sig"))))
    assert (row["mean"], row["ci_low"], row["ci_high"], row["margin"]) == (
        "0.125",
        "0.0",
        "0.47",
        "",
    )
    assert "[0.0, 47.0]" in table.to_latex() and r"\pm" not in table.to_latex()
    assert "0.125 (0.000 to 0.470)" in table.to_text()
    html_path = write_report(winner_with_gains, tmp_path / "report.html")[-1]
    assert "0.125\n(0.000 to 0.470)" in html_path.read_text(encoding="utf-8")

"""The report, in a real browser."""

import base64
import csv
import shutil
from pathlib import Path

import pytest

from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from study.analysis.report import write_report
from study.search.ranking import find_winner
from tests.support.browser import open_page
from tests.support.invariants import open_repository
from tests.support.processes import run_command, run_module
from tests.support.simulation import simulate_study

MARKUP = "</script><img src=x onerror=document.title='run'> <b>bold</b>"
pytestmark = pytest.mark.slow


@pytest.fixture
def page():
    with open_page() as page:
        yield page


def test_the_report_renders_captioned_figures_offline(finished_store, page, tmp_path):
    options = "--out", tmp_path / "r.html", "--pair", "Fruit", "apple", "--node", "vessel"
    output = run_module("study.report", "toy", "--store", finished_store, *options).stdout
    assert output.splitlines()[-1] == str(tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    winner = find_winner(open_repository(finished_store, "toy").list_trials())
    assert page.inner_text(".finding").startswith(f"Winner: trial #{winner.trial.number},")
    titles = page.locator("figcaption b").all_inner_texts()
    assert set(titles) >= {
        "Complete trials by box_dim", "The effect of beta",
        "The estimated best, by number of runs",
        "Score against false containment", "fruit and apple", "The sense graph under vessel",
        "The distribution of new-sense thresholds", "Regions under vessel",
    }  # fmt: skip
    assert page.locator("figure svg").count() == len(titles)
    for extension in ("pdf", "svg"):
        assert len([*(tmp_path / "r_files").glob(f"*.{extension}")]) == len(titles)
    assert page.locator("mark").count() and "frequency baseline" in page.inner_text("#leaderboard")
    assert all(page.locator("figcaption:has(b) > span:last-child").all_inner_texts())
    assert "chosen epoch" in page.text_content("#figure-curves_dev_hierarchy_score svg")
    assert not page.errors and all(url.startswith("file:") for url in page.requested_urls)


def test_a_report_sent_alone_reads_top_down_and_holds_its_downloads(designed_store, page, tmp_path):
    repository = open_repository(designed_store, "designed")
    *paths, html_path = write_report(repository, tmp_path / "written" / "designed.html")
    page.goto(html_path.rename(tmp_path / "alone.html").as_uri())
    assert page.locator("h2").all_inner_texts() == [
        "Findings", "Effects", "The winner against the baselines", "Terms", "Detail", "Downloads",
    ]  # fmt: skip
    assert {"feasible:", "box_dim:", "beta:"} <= set(page.locator("dt").all_inner_texts())
    gain = find_winner(repository.list_trials()).metrics["test/hypernym/gain/mrr"]
    assert f"{gain:.3f}" in page.locator("#table-results tr", has_text="gain over").inner_text()
    for path in paths:
        link = page.locator(f'a[download="{path.name}"]').first
        assert base64.b64decode(link.get_attribute("href").partition(",")[2]) == path.read_bytes()
    for name in ("designed.csv", "designed.tex", "effects_hierarchy.pdf", "effects_hierarchy.svg"):
        with page.expect_download() as event:
            page.locator(f'a[download="{name}"]').first.click()
        (expected,) = (path for path in paths if path.name == event.value.suggested_filename)
        assert event.value.path().read_bytes() == expected.read_bytes()


@pytest.mark.parametrize("width", [1366, 390])
def test_a_leaderboard_keeps_its_labels_its_test_set_and_infeasible_runs_last(
    width, page, tmp_path
):
    search = {"root": ["living_thing.n.01", "artifact.n.01"], "box_dim": [2, 4, 8]}
    repository = simulate_study(
        tmp_path,
        search,
        lambda p: (1 / p["box_dim"], 0.2 * (p["box_dim"] == 2)),
        trials=6,
        prune=False,
    )
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(write_report(repository, tmp_path / "r.html")[-1].as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".leaderboard").count() == 2
    table = page.locator(".leaderboard").first
    assert sum(root in table.inner_text() for root in search["root"]) == 1
    label = table.locator("tbody th").first
    assert label.inner_text().endswith("winner")
    x = label.bounding_box()["x"]
    assert table.evaluate(
        "table => (table.parentNode.scrollLeft = 1e4, table.parentNode.scrollLeft)"
    )
    assert label.bounding_box()["x"] == pytest.approx(x, abs=1)
    column = table.locator("thead th").all_inner_texts().index("dev score")
    for expected in (["0.250", "0.125", "0.500"], ["0.125", "0.250", "0.500"]):
        table.locator("th button").nth(column).dispatch_event("click")
        assert table.locator(f"td:nth-child({column + 1})").all_inner_texts() == expected


def test_the_suggested_command_works_in_another_directory(finished_store, page, tmp_path):
    store = shutil.copytree(finished_store, tmp_path / "my runs" / "mlruns")
    output = run_module("study.report", "toy", cwd=store.parent).stdout
    page.goto(Path(output.splitlines()[-1]).as_uri())
    command = page.get_by_text("study.replicate").inner_text().partition("fresh seeds: ")[2]
    run_command("sh", "-c", f"{command} --top 1 --seeds 2", cwd=tmp_path)
    assert find_winner(open_repository(store, "toy").list_trials()).is_replicated


def test_users_text_is_escaped(page, tmp_path):
    roots = [MARKUP, "=1+1", r"50% & \input{x}", "fails"]

    def evaluate_params(params):
        if params["root"] == "fails":
            raise ValueError(MARKUP)
        return len(params["root"]) / 100, 0.01

    sections = {"description": MARKUP, "objective": [HIERARCHY_SCORE, FALSE_CONTAINMENT]}
    repository = simulate_study(tmp_path, {"root": roots}, evaluate_params, **sections)
    *_, csv_path, latex_path, html_path = write_report(repository, tmp_path / "r.html")
    page.goto(html_path.as_uri())
    assert page.title() == "s: study report" and not page.locator("img").count()
    assert MARKUP in page.inner_text("#leaderboard") and not page.errors
    assert MARKUP[-20:] in page.locator("svg text").all_text_contents()
    assert "The Pareto front" in page.locator("figcaption b").all_inner_texts()
    with csv_path.open(encoding="utf-8-sig") as file:
        assert {row["root"] for row in csv.DictReader(file)} == {*roots} - {"=1+1"} | {"'=1+1"}
    assert r"50\% \& \textbackslash{}input\{x\}" in latex_path.read_text()

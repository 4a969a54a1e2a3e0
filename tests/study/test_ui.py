"""MLflow's UI in a real browser, on a store that has been moved."""

import re
import shutil
import sys
from statistics import fmean

import pytest
from playwright.sync_api import expect

from core.evaluation.registry import FALSE_CONTAINMENT, HIERARCHY_SCORE
from study.search.ranking import find_winner
from study.storage.trial import Outcome
from study.tracking.runs import RunWriter
from study.workflows.tracker import Tracker, write_runs
from study.workflows.ui import prepare_experiment
from tests.support.browser import create_page, open_browser
from tests.support.invariants import open_repository
from tests.support.processes import BackgroundProcess, build_command, run_command
from tests.support.simulation import open_simulated_study, run_simulated_trials, simulate_study

pytestmark = pytest.mark.slow
TRIAL_NAME = re.compile(r"^#\d+ ")
NAME_COLUMN, SCORE_COLUMN = "attributes.`Run Name`", "metrics.`best/hierarchy/score`"
REASON = "The _loss_ is *NaN* in <epoch> 1 &amp; ~~2~~."
READ_GROUPS = """column => [...document.querySelectorAll(".ag-row span[title]")]
  .filter(name => name.textContent.startsWith("Group:"))
  .map(name => {
    const index = name.closest(".ag-row").getAttribute("row-index");
    const mean = document.querySelector(`[row-index="${index}"] [col-id="${column}"]`).textContent;
    return [+index, name.textContent, name.scrollWidth > name.clientWidth, mean];
  })"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def winner(designed_store):
    return find_winner(open_repository(designed_store, "designed").list_trials())


@pytest.fixture(scope="module")
def directory(designed_store, tmp_path_factory):
    """Its `store` is the served one, to which tests add simulated studies."""
    return shutil.copytree(designed_store, tmp_path_factory.mktemp("ui") / "store").parent


@pytest.fixture(scope="module")
def ui(directory):
    with BackgroundProcess(
        *build_command("study.ui", "designed", "--store", directory / "store")
    ) as ui:
        yield ui


@pytest.fixture(scope="module")
def url(ui):
    return ui.wait_until(lambda: re.search(r"http://\S+", ui.output))[0]


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def blank_page(browser):
    with create_page(browser) as page:
        yield page
        page.evaluate("localStorage.clear()")


@pytest.fixture
def page(blank_page, url):
    blank_page.goto(url)
    blank_page.get_by_role("link", name=TRIAL_NAME).first.wait_for()
    return blank_page


def open_study(page, url, repository):
    page.goto(url.partition("/#")[0] + prepare_experiment(repository))


def get_cell(page, row_index, column):
    return page.locator(f'[row-index="{row_index}"] [col-id="{column}"]')


def expect_run_names(page, names):
    for index, name in enumerate(names):
        expect(get_cell(page, index, NAME_COLUMN).get_by_role("link")).to_have_text(name)


def select_seed_view(page):
    page.get_by_role("button", name="Runs, winner first").click()
    page.get_by_text("Means over seeds").click()
    page.get_by_text("Group:").first.wait_for()


def read_groups(page):
    """Scroll through the table, and return each group's name and mean score, in its order."""
    groups = {}
    viewport = page.locator(".ag-body-viewport")
    for top in range(0, viewport.evaluate("element => element.scrollHeight"), 600):
        viewport.evaluate("(element, top) => element.scrollTop = top", top)
        page.locator(f'[row-index="{top // 32}"]').first.wait_for(state="attached")
        for index, name, is_truncated, mean in page.evaluate(READ_GROUPS, SCORE_COLUMN):
            assert not is_truncated, name
            groups[index] = name.removeprefix("Group: "), mean.split()[0]
    return [groups[index] for index in sorted(groups)]


def test_the_landing_view_has_the_winner_then_the_baselines_and_whole_headers(page, winner):
    cells = (get_cell(page, index, NAME_COLUMN) for index in range(5))
    names = [cell.get_by_role("link").inner_text() for cell in cells]
    assert names[:2] == [
        f"#{winner.trial.number} winner",
        f"#{winner.runs[0].number} winner's seed",
    ]
    assert set(names[2:]) == {"frequency baseline", "frozen-encoder baseline", "designed (study)"}
    assert get_cell(page, 0, "params.`box_dim`").inner_text() == str(winner.trial.settings.box_dim)
    table = page.locator(".ag-root").bounding_box()
    metrics = "hierarchy/score", "wsd/accuracy", "new_sense/f1", "hypernym/mrr"
    for column in ("params.`box_dim`", "params.`beta`", *(f"metrics.`best/{m}`" for m in metrics)):
        header = page.locator(f'[role=columnheader][col-id="{column}"]')
        boxes = (
            header.get_by_text(column.split("`")[1]).bounding_box(),
            header.bounding_box(),
            table,
        )
        text_end, header_end, table_end = (box["x"] + box["width"] for box in boxes)
        assert text_end <= min(header_end, table_end) + 2, column  # Fonts differ slightly.


def test_back_reload_and_the_sidebar_keep_the_view(page, winner):
    name = f"#{winner.trial.number} winner"
    run_link = page.get_by_role("link", name=name, exact=True)

    def expect_landing_view():
        expect_run_names(page, [name])
        expect(get_cell(page, 0, "params.`box_dim`")).to_have_text(
            str(winner.trial.settings.box_dim)
        )
        expect(get_cell(page, 0, SCORE_COLUMN)).to_have_text(
            str(winner.trial.metrics[HIERARCHY_SCORE])
        )

    def open_run_and_go_back():
        run_link.click()
        page.get_by_text("Its configuration ranks first").wait_for()
        page.go_back()

    def click_sidebar(label):
        page.get_by_role("link", name=label, exact=True).first.click()

    for navigate in (open_run_and_go_back, page.reload):
        navigate()
        expect_landing_view()
    select_seed_view(page)
    page.reload()
    expect(page.get_by_text("Group:").first).to_be_visible()
    click_sidebar("Runs")
    expect_landing_view()
    click_sidebar("Models")
    page.get_by_role("link", name="winner", exact=True).wait_for()
    click_sidebar("Runs")
    expect_landing_view()

    page.get_by_placeholder("metrics.rmse").fill("tags.is_winner = 'true'")
    page.keyboard.press("Enter")
    page.get_by_text("1 matching run").wait_for()
    open_run_and_go_back()
    expect(page.get_by_text("1 matching run")).to_be_visible()
    expect_landing_view()


def test_the_learning_curves_have_the_logged_values(page, url, winner):
    page.goto(f"{url}&compareRunsMode=CHART")
    chart = page.locator(".js-plotly-plot:has(.scatterlayer .trace)").first
    curves = chart.evaluate("chart => chart.data.map(trace => [trace.name, trace.y])")
    logged = [epoch.metrics[HIERARCHY_SCORE] for epoch in winner.trial.epochs]
    drawn = [values for name, values in curves if name == f"#{winner.trial.number} winner"]
    assert drawn and all(values == pytest.approx(logged) for values in drawn)


def test_the_parent_run_links_to_the_model_and_to_a_report_whose_links_work(page, directory):
    page.get_by_role("link", name="designed (study)").click()
    report_page, model_page = (
        page.get_by_role("link", name=label).get_attribute("href")
        for label in ("The report", "The winner's model")
    )
    page.evaluate("hash => location.hash = hash", report_page)  # A click would open another tab.
    preview = page.frame_locator("iframe")
    preview.get_by_role("link", name="Downloads").click()
    expect(preview.locator("#downloads")).to_be_in_viewport()
    with page.expect_download() as event:
        preview.get_by_role("link", name="All trials (CSV)").click()
    reports = directory / "store" / "reports"
    assert event.value.path().read_bytes() == (reports / "designed.csv").read_bytes()
    expect(preview.get_by_role("alert")).to_be_hidden()

    page.evaluate("hash => location.hash = hash", model_page)
    expect(page.get_by_text("This model includes the held-out examples").first).to_be_visible()
    page.evaluate("delete HTMLIFrameElement.prototype.setAttribute")  # As on a tracking server.
    page.go_back()
    preview.get_by_role("link", name="All trials (CSV)").click()
    expect(preview.get_by_role("alert")).to_contain_text("Get designed.csv from the run's")


def test_the_winners_run_leads_with_the_reports_values(page, winner):
    page.get_by_role("link", name=f"#{winner.trial.number} winner").click()
    text = page.get_by_text("Its configuration ranks first").inner_text()
    assert f"{winner.metrics[HIERARCHY_SCORE]:.3f}" in text
    assert f"epoch {winner.trial.best_epoch}," in text
    first_metric = page.get_by_role("link", name=re.compile(r"^(best|dev|test|train)\/")).first
    assert first_metric.inner_text().startswith("best/")

    page.get_by_role("link", name="designed (study)").first.click()
    page.get_by_text("Winner: trial").first.wait_for(state="attached")
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("summary.txt").click()
    page.get_by_text("frozen-encoder baseline").first.wait_for()


def test_a_comparison_has_each_trials_chosen_beta(page, winner):
    for index in range(2):
        page.locator(f'[row-index="{index}"] .ag-checkbox-input').first.check()
    page.get_by_role("button", name="Compare").click()
    page.get_by_text("Comparing 2 Runs").first.wait_for()
    page.get_by_role("combobox").first.click()
    page.keyboard.type("beta")
    page.get_by_title("beta", exact=True).last.click()
    axis = page.locator(".parcoords-control-view .y-axis", has_text=re.compile(r"beta(?!_)"))
    axis.first.wait_for(state="attached")
    assert "[" not in axis.first.text_content()
    row = page.get_by_role("row").filter(has=page.get_by_role("rowheader", name="beta", exact=True))
    values = row.first.get_by_role("cell").all_inner_texts()
    assert sorted(map(float, values)) == sorted(trial.best_beta for trial in winner.runs)


def test_the_second_view_has_each_configuration_once_in_order_of_its_mean(page, designed_store):
    scores = {}
    for trial in open_repository(designed_store, "designed").list_trials():
        values = scores.setdefault(trial.space.format_params(trial.configuration), [])
        values += [trial.metrics[HIERARCHY_SCORE]] * trial.is_feasible
    means = {name: fmean(values) for name, values in scores.items() if values}
    select_seed_view(page)
    groups = read_groups(page)
    assert sorted(name for name, _ in groups) == sorted(scores)
    assert [(name, float(mean)) for name, mean in groups[: len(means)]] == [
        (name, pytest.approx(means[name])) for name in sorted(means, key=means.get, reverse=True)
    ]


def test_a_running_study_shows_its_leader_and_then_its_winner(blank_page, ui, url, directory):
    def evaluate_params(params):
        return params["box_dim"] / 10, 0

    page, sizes = blank_page, [2, 4, 8]
    start = [{"box_dim": size} for size in sizes]
    repository = open_simulated_study(directory, {"box_dim": sizes}, name="running", start=start)
    with repository.store.acquire_lock("running"):
        run_simulated_trials(repository, evaluate_params, max_count=2, slot_count=2)
        writer, tracker = RunWriter(repository), Tracker(repository)
        try:
            query = "attributes.run_name = '#2 running'"
            ui.wait_until(lambda: writer.client.search_runs([writer.experiment_id], query))
            open_study(page, url, repository)
            expect_run_names(page, ["#1 leader", "running (study)", "#0 complete", "#2 running"])
            page.get_by_role("link", name="running (study)").click()
            expect(page.get_by_text("Provisional: 2 of 3 runs")).to_be_attached()
            expect(page.get_by_text("adds the report and the winner's model")).to_be_visible()
            run_simulated_trials(repository, evaluate_params)
        finally:
            assert tracker.finish_tracking("complete")
    page.go_back()
    expect_run_names(page, ["#2 winner", "running (study)", "#1 complete", "#0 complete"])


def test_failed_trials_are_last_and_give_their_reason(blank_page, url, directory):
    def evaluate_params(params):
        if params["box_dim"] == 2:
            raise ValueError(REASON)
        return 0.5, 0

    page, start = blank_page, [{"box_dim": 2}, {"box_dim": 4}]
    repository = simulate_study(
        directory, {"box_dim": [2, 4]}, evaluate_params, name="failing", start=start
    )
    assert Tracker(repository).finish_tracking("complete")
    open_study(page, url, repository)
    expect_run_names(page, ["#1 winner", "failing (study)", "#0 failed"])
    select_seed_view(page)
    assert read_groups(page) == [("box_dim=4", "0.5"), ("box_dim=2", "-")]
    page.get_by_role("link", name="#0 failed").click()
    expect(page.get_by_text(f"no epoch chosen. {REASON}")).to_be_visible()


def test_the_first_page_of_over_100_runs_has_the_winner_and_whole_groups(
    blank_page, url, directory
):
    page, sizes = blank_page, [*range(2, 23)]
    search = {"box_dim": sizes, "strategy": ["neighbors"], "lr": [0.00123], "n_c": [128]}
    repository = open_simulated_study(directory, search, name="large")
    # The winner is neither among the newest 100 runs nor the best single run.
    for size in reversed(sizes):
        for seed in range(5):
            params = {name: values[0] for name, values in search.items()}
            trial = repository.add_trial(params | {"box_dim": size, "seed": seed}, "factorial")
            score = 0.4 + size / 100 + (seed - 2) * (0.1 if size < 20 else 0.01)
            metrics = {HIERARCHY_SCORE: score, FALSE_CONTAINMENT: 0}
            repository.finish_trial(trial, Outcome("complete", 1, metrics))
    write_runs(RunWriter(repository), repository.list_trials(), is_study_running=False)
    open_study(page, url, repository)
    expect_run_names(page, [re.compile("^#4 (winner|leader)$")])
    select_seed_view(page)
    expected = [pytest.approx(0.4 + size / 100) for size in reversed(sizes)]
    assert [float(mean) for _, mean in read_groups(page)] == expected[:20]
    page.get_by_role("button", name="Load more").click()
    page.get_by_text("105 matching runs").wait_for()
    assert [float(mean) for _, mean in read_groups(page)] == expected


def test_the_models_tab_has_a_winner_that_loads(page, url, winner):
    page.get_by_role("link", name="Models", exact=True).click()
    page.get_by_role("link", name=f"#{winner.trial.number} winner").wait_for()
    model_id = (
        page.get_by_role("link", name="winner", exact=True).get_attribute("href").split("/")[-1]
    )
    code = (
        f"import mlflow; model = mlflow.pyfunc.load_model('models:/{model_id}');"
        "print(model.predict({'text': 'He washed the pan.', 'word': 'pan'}).sense[0])"
    )
    environment = {"MLFLOW_TRACKING_URI": url.partition("/#")[0]}
    assert "pan" in run_command(sys.executable, "-c", code, env=environment).stdout

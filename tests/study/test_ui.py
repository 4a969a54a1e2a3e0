"""MLflow's UI in a real browser, on a store that has been moved."""

import re
import shutil
import sys

import pytest

from core.evaluation.registry import HIERARCHY_SCORE
from study.search.ranking import find_winner
from tests.support.browser import open_page
from tests.support.invariants import open_repository
from tests.support.processes import BackgroundProcess, build_command, run_command

pytestmark = pytest.mark.slow
TRIAL_NAME = re.compile(r"^#\d+ ")


@pytest.fixture(scope="module")
def winner(designed_store):
    return find_winner(open_repository(designed_store, "designed").list_trials())


@pytest.fixture(scope="module")
def url(designed_store, tmp_path_factory):
    store = shutil.copytree(designed_store, tmp_path_factory.mktemp("ui") / "moved")
    with BackgroundProcess(*build_command("study.ui", "--store", store)) as ui:
        yield ui.wait_until(lambda: re.search(r"http://\S+", ui.output))[0]


@pytest.fixture
def page(url):
    with open_page() as page:
        page.goto(url)
        page.get_by_role("link", name=TRIAL_NAME).first.wait_for()
        yield page


def get_cell(page, row_index, column):
    return page.locator(f'[row-index="{row_index}"] [col-id="{column}"]')


def test_the_landing_view_has_the_winner_then_the_baselines_and_whole_headers(page, winner):
    cells = (get_cell(page, index, "attributes.`Run Name`") for index in range(5))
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


def test_the_second_view_averages_a_configurations_seeds(page, winner):
    page.get_by_role("button", name="Runs, winner first").click()
    page.get_by_text("Means over seeds").click()
    page.get_by_text("Group:").first.wait_for()
    mean = get_cell(page, 0, "metrics.`best/hierarchy/score`").inner_text()
    assert float(mean.split()[0]) == pytest.approx(winner.metrics[HIERARCHY_SCORE])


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

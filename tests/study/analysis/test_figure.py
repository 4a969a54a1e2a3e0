"""A user's text is drawn as it was written."""

from dataclasses import replace
from xml.etree import ElementTree

from core.training.trainer import Trainer
from study.analysis import model_plots
from study.analysis.effect_plots import plot_effects
from study.analysis.effects import analyze_study
from study.analysis.figure import Figure, add_legend, create_axes
from tests.support.simulation import simulate_study

LABELS = ["_private", "_nolegend_", "$5 or $6", r"$\undefined$", r"a\$b"]


def read_texts(figure):
    svg = ElementTree.fromstring(figure.render_files()[f"{figure.name}.svg"])
    return {element.text.strip() for element in svg.iterfind(".//{*}text")}


def test_a_legend_has_every_entry():
    canvas, axes = create_axes("_x in $", "$y$")
    add_legend(canvas, [(axes.plot([0, 1])[0], label) for label in LABELS])
    assert read_texts(Figure("f", "", canvas, "")) >= {*LABELS, "_x in $", "$y$"}


def test_the_figures_of_a_model_have_its_senses_labels(prepare_run, monkeypatch):
    model = Trainer(*prepare_run(box_dim=2, epochs=1)).run_to_completion().model
    graph = model.inventory.graph
    monkeypatch.setattr(type(graph), "get_label", lambda self, sense: f"_${self.names[sense]}$")
    fruit, apple = map(model.find_sense, ("fruit", "apple"))
    for figure in (
        model_plots.plot_intervals(model, model.geometry, fruit, apple),
        model_plots.plot_outlines(model, model.geometry, fruit, 0),
        model_plots.plot_sense_graph(model, fruit),
    ):
        assert read_texts(figure) >= {"_$fruit$", "_$apple$"}, figure.name


def test_the_effects_figure_has_its_levels_and_settings(tmp_path):
    text = "_$a$"
    repository = simulate_study(
        tmp_path, {"box_dim": [2, 4]}, lambda p: (0.5, 0), factors=["box_dim"], seed_count=2
    )
    analysis = analyze_study(repository, repository.list_trials())
    effects = [replace(e, setting=text, level=f"{text}{e.level}") for e in analysis.effects]
    (figure,) = plot_effects(repository.space, replace(analysis, effects=effects))
    assert read_texts(figure) >= {text, f"{text}2", f"{text}4"}

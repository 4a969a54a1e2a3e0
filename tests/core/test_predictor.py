import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from core.inference.model_directory import write_model_directory
from core.predictor import Predictor, Target
from core.training.trainer import Trainer
from core.utils.errors import InputError
from tests.support.processes import run_module
from tests.support.toy_data import write_rows


def train_and_export(run, directory, **options):
    trainer = Trainer(*run)
    result = trainer.run_to_completion()
    write_model_directory(directory, result.model.to_archive(), **options)
    return trainer, result.model


def list_targets(dataset, rows):
    return [
        Target(dataset.texts[text], start, end, (dataset.lemmas[lemma],), "")
        for (text, start, end), lemma in zip(
            dataset.spans[rows].tolist(), dataset.lemma_ids[rows], strict=True
        )
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"rule": "thesis"},
        {"train_layers": 2, "refit": True},
        {"train_layers": "all"},
        {"model": "metricwsd"},
    ],
    ids=str,
)
def test_the_export_predicts_as_the_trial_did(prepare_run, tmp_path, changes):
    trainer, model = train_and_export(prepare_run(**changes), tmp_path / "model")
    dataset, names = trainer.inputs.dataset, [*model.inventory.graph.names, None]
    rows = dataset.get_rows("test")
    expected = model.predict(trainer.builder.build_queries(rows))
    actual = list(Predictor(tmp_path / "model").predict_all(list_targets(dataset, rows)))
    assert [p.sense for p in actual] == [names[sense] for sense in expected.sense_ids]
    assert [p.is_new for p in actual] == expected.is_new.tolist()
    is_hypernym_item = model.inventory.find_sense_ids(dataset, dataset.sense_ids[rows]) < 0
    assert [actual[index].hypernyms for index in np.flatnonzero(is_hypernym_item)] == [
        [names[sense] for sense in ranked if sense >= 0]
        for ranked in expected.hypernym_ids[is_hypernym_item]
    ]


def test_documents_are_predicted_as_in_the_trial_whatever_the_batch_size(
    prepare_run, corpus_with_documents, tmp_path, monkeypatch
):
    run = prepare_run(rule="discourse", train=corpus_with_documents, learn_novelty=True)
    trainer, model = train_and_export(run, tmp_path / "model")
    dataset, names = trainer.inputs.dataset, [*model.inventory.graph.names, None]
    rows = np.arange(len(dataset.spans))
    # A predictor treats every document as unseen.
    queries = replace(trainer.builder.build_queries(rows), is_training_document=rows < 0)
    predictions = model.predict(queries)
    expected = [
        (names[s], new) for s, new in zip(predictions.sense_ids, predictions.is_new, strict=True)
    ]
    documents = [str(document) if document >= 0 else "" for document in queries.document_ids]
    table = [
        [t.text, t.text[t.start : t.end], t.start, *t.possible_lemmas, document]
        for t, document in zip(list_targets(dataset, rows), documents, strict=True)
    ]
    predictor = Predictor(tmp_path / "model")

    def predict_table(last_column):
        with (tmp_path / "rows.csv").open("w") as file:
            csv.writer(file).writerows([["text", "word", "start", "lemma", last_column], *table])
        return [(p.sense, p.is_new) for p in predictor.predict_file(tmp_path / "rows.csv")]

    monkeypatch.setattr("core.prediction.targets.BATCH_SIZE", 1)
    assert predict_table("Document") == expected != predict_table("ignored")


def test_inflected_unseen_absent_and_repeated_words(kitchen_model):
    predictor = Predictor(kitchen_model)
    known = predictor.predict("Two Apples fell.", "apples")
    assert (known.lemma, known.sense, known.gloss) == ("apple", "apple", "a crisp round fruit")
    assert predictor.predict("Rain ran down the window panes.", "panes").sense is None
    assert predictor.predict("The knives were sharp.", "knives").sense == "knife"
    unseen = predictor.predict("Peel the star fruits.", "star fruit")
    assert unseen.sense is None and unseen.is_new and len(unseen.hypernyms) == 10
    with pytest.raises(InputError, match="not in the sentence"):
        predictor.predict("Peel it.", "apple")
    with pytest.raises(InputError, match="0 or 12"):
        predictor.predict("Apple after apple", "apple")
    assert predictor.predict("Apple after apple", "apple", start=12).start == 12


@pytest.mark.slow
def test_the_senses_of_a_forms_lemmas_compete_in_context(prepare_run, user_cache, tmp_path):
    """The data is model-labelled."""
    sentences = {
        ("glass", "vessel"): "Pour the wine into a _.|She drank a _ of water.|He filled my _ with "
        "juice.|Raise a _ of beer.|One _ of lemonade, please.|The milk stood in a tall _.",
        ("glasses", "eyewear"): "She wears _ to read.|His _ slid down his nose.|I cannot see "
        "without my _.|The optician fitted new _.|He took off his _.|Her _ have thick lenses.",
        ("hat", "clothing"): "He wore a _.|Her _ blew off.|A felt _ hung there.|Take off your _.",
    }
    rows = [
        [template.replace("_", word), word, sense]
        for (word, sense), templates in sentences.items()
        for template in templates.split("|")
    ]
    held_out = [["Two glasses of rum.", "glasses", "vessel"], ["A straw hat.", "hat", "clothing"]]
    files = {
        name: write_rows(tmp_path / f"{name}.csv", "text,word,sense", own_rows)
        for name, own_rows in (("train", rows), ("dev", held_out[:1]), ("test", held_out[1:]))
    }
    links = [[sense, "thing"] for _, sense in sentences]
    files["taxonomy"] = write_rows(tmp_path / "taxonomy.csv", "child,parent", links)
    options = {"encoder": "bert-base-uncased", "select_by": "dev/wsd/accuracy", "epochs": 20}
    settings, inputs = prepare_run(**files, **options, eval_every=20)
    train_and_export((settings, inputs), tmp_path / "model", copy_encoder=False)
    predictor = Predictor(tmp_path / "model")
    for text, expected in (
        ("He drank two glasses of milk.", ("glass", "vessel")),
        ("He put on his glasses to see the page.", ("glasses", "eyewear")),
    ):
        prediction = predictor.predict(text, "glasses")
        assert (prediction.lemma, prediction.sense) == expected


@pytest.mark.parametrize("name", ["model.safetensors", "model.json"])
@pytest.mark.parametrize("damage", ["overwritten", "truncated"])
def test_a_damaged_file_is_refused(kitchen_model, tmp_path, name, damage):
    path = shutil.copytree(kitchen_model, tmp_path / "model") / name
    content = path.read_bytes()
    if damage == "truncated":
        path.write_bytes(content[: len(content) // 2])
    elif name == "model.json":
        path.write_bytes(content.replace(b"crisp", b"crust"))
    else:
        path.write_bytes(content[:-500] + bytes(500))
    with pytest.raises(InputError, match="the model is damaged"):
        Predictor(tmp_path / "model")


def test_a_file_is_validated_first_and_predicted_in_order(
    kitchen_model, toy_settings, tmp_path, monkeypatch
):
    corpus = Path(toy_settings["train"])
    output = run_module("core.predict", kitchen_model, "--json", "--file", corpus).stdout
    printed = [json.loads(line) for line in output.splitlines()]
    with corpus.open() as file:
        assert [p["text"] for p in printed] == [row["text"] for row in csv.DictReader(file)]
    monkeypatch.setattr("core.prediction.targets.BATCH_SIZE", 7)
    predictor = Predictor(kitchen_model)
    assert [p.sense for p in predictor.predict_file(corpus)] == [p["sense"] for p in printed]
    (tmp_path / "bad.csv").write_text("text,word\nan apple,apple\na pear,apple\n")
    with pytest.raises(InputError, match="line 3"):
        predictor.predict_file(tmp_path / "bad.csv")


def test_an_export_never_overwrites(prepare_run, kitchen_model):
    with pytest.raises(InputError, match="not an empty directory"):
        train_and_export(prepare_run(), kitchen_model)


@pytest.mark.slow
def test_japanese(prepare_run, tmp_path):
    """The data is model-labelled."""
    children = {"動物": ["犬", "猫", "馬", "熊"], "果物": ["りんご", "みかん", "桃", "梨"]}
    templates = {
        "動物": [
            "{}が庭を走っている。",
            "昨日{}に餌をやった。",
            "あの{}はよく眠る。",
            "{}の鳴き声が聞こえた。",
        ],
        "果物": [
            "{}の皮をむいた。",
            "甘い{}を食べた。",
            "{}が木に実っている。",
            "冷やした{}を切る。",
        ],
    }
    edges = [f"{word},{parent}" for parent, words in children.items() for word in words]
    rows = [
        f"{template.format(word)},{word},{word}"
        for parent, words in children.items()
        for word in (parent, *words)
        for template in templates[parent]
    ]
    (tmp_path / "t.csv").write_text("\n".join(["child,parent", *edges]), encoding="utf-8")
    (tmp_path / "s.csv").write_text("\n".join(["text,word,sense", *rows]), encoding="utf-8")
    run = prepare_run(
        taxonomy=str(tmp_path / "t.csv"),
        train=str(tmp_path / "s.csv"),
        encoder="google-bert/bert-base-multilingual-cased",
        epochs=20,
        eval_every=20,
        refit=True,
        select_by="dev/hypernym/mrr",
    )
    train_and_export(run, tmp_path / "model", copy_encoder=False)
    predictor = Predictor(tmp_path / "model")
    for text, word, parent in (
        ("狐が森を走っている。", "狐", "動物"),
        ("甘い柿を切って食べた。", "柿", "果物"),
    ):
        assert predictor.predict(text, word).hypernyms[0] in (parent, *children[parent])

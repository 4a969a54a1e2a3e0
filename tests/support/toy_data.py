"""Small inputs for tests."""

import csv
import json
import re
from dataclasses import replace

from hypothesis import strategies as st

from tests.support.processes import ROOT
from tests.support.tables import format_csv

KITCHEN = ROOT / "examples" / "kitchen"
INSTRUMENTS = str(ROOT / "examples" / "instruments" / "instruments.obo")
BALLS = f"{ROOT}/examples/own_geometry/balls.py:Balls"
BALLS_SOURCE = (ROOT / "examples/own_geometry/balls.py").read_text(encoding="utf-8")
OWN_STRATEGY = ROOT / "examples" / "own_strategy"
NEAREST = f"{OWN_STRATEGY}/nearest.py:NearestNegatives"
VOLUME = f"{OWN_STRATEGY}/volume.py:VolumePenalty"
DESIGN = {"trials": 24, "factors": ["box_dim"], "replicate": {"top_k": 2, "seed_count": 2}}
DESIGNED_RUN_COUNT = DESIGN["trials"]
"""Before the replicates, whose number depends on the race."""


def create_toy_settings(encoder_directory, width=32, layer_count=6):
    """Write a tiny random BERT, and return the settings of a short run on the kitchen example."""
    import torch
    import transformers

    text = "".join(path.read_text().lower() for path in sorted(KITCHEN.glob("*.csv")))
    letters = [prefix + c for prefix in ("", "##") for c in "abcdefghijklmnopqrstuvwxyz"]
    words = sorted({*re.findall(r"[a-z]+|[^\sa-z]", text), *letters})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    (encoder_directory / "vocab.txt").write_text("\n".join(vocabulary))
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=width,
        num_hidden_layers=layer_count,
        num_attention_heads=2,
        intermediate_size=2 * width,
        initializer_range=0.15,
    )
    transformers.logging.disable_progress_bar()
    transformers.BertModel(config).save_pretrained(encoder_directory)
    return {
        "encoder": str(encoder_directory),
        "taxonomy": str(KITCHEN / "taxonomy.csv"),
        "train": str(KITCHEN / "sentences.csv"),
        "epochs": 3,
        "hidden": 32,
        "n_c": 16,
        "targets_per_episode": 4,
        "max_false_containment": 1,
    }


def write_corpus_with_documents(directory):
    """Write the kitchen's sentences as 8 documents whose rows are interleaved."""
    header, *rows = (KITCHEN / "sentences.csv").read_text().splitlines()
    path = directory / "sentences.csv"
    rows = [f"{row},d{index // 3 % 8}" for index, row in enumerate(rows)]
    path.write_text("\n".join([f"{header},document", *rows]))
    return path


def write_space(path, fixed, search=None, **sections):
    search = search or {"box_dim": [2, 4], "lr": {"low": 1e-3, "high": 3e-2, "log": True}}
    fixed = {name: value for name, value in fixed.items() if name not in search}
    path.write_text(json.dumps({"trials": 4, "fixed": fixed, "search": search} | sections))
    return path


def replace_dataset_fields(inputs, **fields):
    return replace(inputs, dataset=replace(inputs.dataset, **fields))


def create_taxonomy(parents):
    from core.data.taxonomy import Taxonomy

    names = list(map(str, range(len(parents))))
    return Taxonomy(names, parents, names, names)


@st.composite
def generate_taxonomies(draw):
    size = draw(st.integers(2, 12))
    parents = [sorted(draw(st.sets(st.integers(0, i), min_size=1))) for i in range(size - 1)]
    return create_taxonomy([[], *parents])


def write_rows(path, header, rows):
    path.write_text(format_csv([header.split(","), *rows]), encoding="utf-8")
    return str(path)


def read_kitchen_rows():
    """Return [text, word, sense] of each sentence."""
    with (KITCHEN / "sentences.csv").open(encoding="utf-8") as file:
        return list(csv.reader(file))[1:]

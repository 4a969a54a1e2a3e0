import numpy as np
import pytest
import torch

from core.inference.features.word_traits import TYPICAL_LENGTH, TYPICAL_SHARE
from core.training.model_builder import ModelBuilder

TRAIN = """\
Cream rises.,cream,cream
She bought Cream.,cream,cream
She bought cream today.,cream,cream
He likes top milk.,top milk,cream
""" + "".join(f"Eat {n} figs.,fig,fig\n" for n in range(4))
DEV = "More top milk.,top milk,cream\nMore Cream.,cream,cream\n"


def test_the_traits_are_those_of_the_training_examples(prepare_run, tmp_path):
    (tmp_path / "taxonomy.csv").write_text("child,parent\ncream,food\nfig,food\n")
    for split, rows in {"train": TRAIN, "dev": DEV, "test": "A Fig.,fig,fig"}.items():
        (tmp_path / f"{split}.csv").write_text(f"text,word,sense\n{rows}")
    settings, inputs = prepare_run(**{path.stem: str(path) for path in tmp_path.glob("*.csv")})
    builder = ModelBuilder(settings, inputs, torch.device("cpu"), ("train",))
    queries = builder.build_queries(inputs.dataset.get_rows("dev"))
    features = builder.build_model().extractor.extract_features(queries, np.arange(0))
    columns = features.features_by_group["word_traits"]["new_sense"].columns
    assert columns["capitalization_rate"] == pytest.approx([0, 1 / 3], abs=1e-3)
    assert columns["is_compound"].tolist() == [1, 0]
    assert np.exp(columns["log_length"]) * TYPICAL_LENGTH == pytest.approx([8, 5])
    assert columns["entry_share"] + TYPICAL_SHARE == pytest.approx([1 / 5, 3 / 5])

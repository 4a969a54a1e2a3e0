import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from core.encoding.encoder import Encoder
from core.encoding.plain_bert import load_plain_bert
from core.encoding.pretrained import EncoderFiles, fetch_encoder_files
from core.utils.errors import InputError


def test_half_precision_is_widened_and_incomplete_directories_are_refused(toy_settings, tmp_path):
    files = EncoderFiles(shutil.copytree(toy_settings["encoder"], tmp_path / "copy"))
    model = files.load_model().half()
    model.save_pretrained(files.directory)
    assert files.load_model().dtype == torch.float32
    incomplete = {name: value for name, value in model.state_dict().items() if ".3." not in name}
    model.save_pretrained(files.directory, state_dict=incomplete)
    with pytest.raises(InputError, match="incomplete: it lacks"):
        files.load_model()
    (files.directory / "vocab.txt").unlink()
    with pytest.raises(InputError, match="no tokenizer"):
        fetch_encoder_files(str(files.directory))


@pytest.mark.parametrize("has_legacy_names", [False, True])
def test_plain_modules_give_the_vectors_of_transformers(prepare_run, tmp_path, has_legacy_names):
    settings, inputs = prepare_run(train_layers="all")
    files = EncoderFiles(shutil.copytree(settings.encoder, tmp_path / "encoder"))
    if has_legacy_names:
        weights = load_file(files.directory / "model.safetensors")
        renamed = {
            "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): w
            for name, w in weights.items()
        }
        save_file(renamed, files.directory / "model.safetensors", {"format": "pt"})
    encoders = [
        Encoder(m, "all").eval() for m in (files.load_model(), load_plain_bert(files.directory))
    ]
    assert torch.equal(*(encoder(inputs.tokens, np.arange(20)) for encoder in encoders))
    names = [{n for n, p in e.named_parameters() if p.requires_grad} for e in encoders]
    assert names[0] == names[1]

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import transformers

from core.config.settings import Settings
from core.encoding.compatibility import check_encoder_runs
from core.encoding.pretrained import EncoderFiles
from core.utils.errors import InputError
from tests.support.processes import run_module

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
ARCHITECTURES = {
    "t5": SIZES | {"d_ff": 16},
    "bart": {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1},
    "xlnet": {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 16},
    "opt": SIZES | {"ffn_dim": 16, "word_embed_proj_dim": 16},
    "opt with a projection": SIZES | {"ffn_dim": 16, "word_embed_proj_dim": 8},
    "deberta": SIZES | {"intermediate_size": 16},
}
REFUSALS = {
    "t5": "an encoder-decoder",
    "bart": "an encoder-decoder",
    "opt with a projection": "opt, which cannot be used",
}


def write_encoder(toy_settings, directory, name):
    """It has the toy tokenizer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(toy_settings["encoder"])
    config = transformers.AutoConfig.for_model(
        name.split()[0], vocab_size=len(tokenizer), **ARCHITECTURES[name]
    )
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


@pytest.mark.slow
@pytest.mark.parametrize("train_layers", [0, 1])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_an_architecture_trains_and_predicts_or_is_refused(
    toy_settings, prepare_run, export_run, tmp_path, name, train_layers
):
    from core.predictor import Predictor

    changes = {"encoder": write_encoder(toy_settings, tmp_path, name), "train_layers": train_layers}
    if name in REFUSALS:
        with pytest.raises(InputError, match=REFUSALS[name]):
            check_encoder_runs(EncoderFiles(tmp_path), Settings(**changes))
    else:
        model = Predictor(export_run(prepare_run(epochs=1, **changes)))
        assert model.predict("An apple.", "apple").sense == "apple"


def test_custom_code_is_refused_with_no_prompt(toy_settings, tmp_path, monkeypatch):
    directory = shutil.copytree(toy_settings["encoder"], tmp_path / "encoder")
    config = json.loads((directory / "config.json").read_text())
    config |= {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"},
    }
    (directory / "config.json").write_text(json.dumps(config))
    prompts = []
    monkeypatch.setattr("builtins.input", prompts.append)
    with pytest.raises(InputError, match="requires custom code"):
        check_encoder_runs(EncoderFiles(Path(directory)), Settings())
    assert not prompts


class GatedHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("X-Error-Code", "GatedRepo")
        self.end_headers()


def test_a_gated_model_has_its_own_error(toy_settings, tmp_path):
    with HTTPServer(("127.0.0.1", 0), GatedHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": tmp_path}
        settings = [f"{name}={toy_settings[name]}" for name in ("taxonomy", "train")]
        arguments = "core.prepare", "--encode", "--set", *settings, "encoder=lab/model"
        output = run_module(*arguments, env=env, status=2).stderr
        server.shutdown()
    assert "lab/model is gated" in output

"""Loading an encoder, or refusing it with the cause before any long work starts."""

from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np

from core.config.settings import Settings
from core.encoding.pretrained import EncoderFiles
from core.encoding.tokens import tokenize_targets
from core.utils import cache
from core.utils.archive import ArrayArchive
from core.utils.errors import InputError, RunError, summarize_error

if TYPE_CHECKING:
    from core.encoding.encoder import Encoder

SAMPLE_TEXT = "a word in a sentence"


def load_encoder(files: EncoderFiles, settings: Settings, train_layers: int | str) -> "Encoder":
    """It runs one forward pass, to detect an unsupported architecture."""
    from core.encoding.encoder import Encoder

    model, name = files.load_model(), settings.encoder
    error_prefix = f"encoder: {name} is of the type {model.config.model_type}"
    if model.config.is_encoder_decoder:
        raise InputError(f"{error_prefix}, an encoder-decoder. Choose an encoder, such as BERT.")
    spans, rows = np.array([[0, 2, 6]]), np.zeros(1, int)
    tokens = tokenize_targets(
        files.load_tokenizer(), [SAMPLE_TEXT], spans, [name], settings.max_tokens
    )
    try:
        encoder = Encoder(model, train_layers, settings.pooling).eval()
        encoder.check_max_tokens(settings.max_tokens)
        vectors = encoder(tokens, rows)
        if train_layers:
            vectors.sum().backward()
            encoder.zero_grad()
    except RunError:
        raise
    except Exception as error:  # From the architecture's own code.
        raise InputError(
            f"{error_prefix}, which cannot be used ({summarize_error(error)})."
        ) from None
    return encoder


def check_encoder_runs(files: EncoderFiles, settings: Settings) -> None:
    """A success is cached, so that a study with cached vectors never loads the encoder."""

    def build_marker() -> ArrayArchive:
        load_encoder(files, settings, settings.train_layers)
        return ArrayArchive()

    key = files.fingerprint, settings.train_layers, settings.max_tokens, version("transformers")
    cache.read_or_build_entry(cache.get_entry_path("checked_encoders", *key), build_marker)

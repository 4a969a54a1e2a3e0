"""A Hugging Face encoder's files: downloading, checking and loading them."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from core.utils import cache
from core.utils.archive import ArrayArchive
from core.utils.console import stderr
from core.utils.errors import InputError, RunError, summarize_error
from core.utils.files import write_atomically
from core.utils.hashing import hash_file, hash_values

if TYPE_CHECKING:
    from tokenizers import Tokenizer

FILE_PATTERNS = ("*.json", "*.txt", "*.model", "model*.safetensors")
REQUIRED_FILES = {
    "config.json": ("config.json",),
    "weights in model.safetensors": ("model*.safetensors",),
    "tokenizer.json or vocabulary": ("tokenizer.json", "vocab.txt", "vocab.json", "*.model"),
}


@dataclass(frozen=True)
class EncoderFiles:
    directory: Path
    revision: str | None = None
    """The commit of a model from the hub."""

    def find_missing_file(self) -> str | None:
        for description, patterns in REQUIRED_FILES.items():
            if not any(any(self.directory.glob(pattern)) for pattern in patterns):
                return description
        return None

    @property
    def paths(self) -> list[Path]:
        return sorted(path for pattern in FILE_PATTERNS for path in self.directory.glob(pattern))

    @cached_property
    def fingerprint(self) -> str:
        return hash_values([(path.name, hash_file(path)) for path in self.paths])

    def load_tokenizer(self) -> "Tokenizer":
        """Its definition is cached, so that a later call need not import Transformers."""
        from tokenizers import Tokenizer

        path = cache.get_entry_path("tokenizers", self.fingerprint, version("transformers"))
        entry = None
        with suppress(OSError):  # Prediction must work without a usable cache directory.
            entry = cache.read_entry(path)
        if not entry:
            entry = ArrayArchive(metadata={"definition": self._read_tokenizer().to_str()})
            with suppress(OSError):
                write_atomically(path, entry.to_bytes())
        tokenizer = Tokenizer.from_str(entry.metadata["definition"])
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a sentence is ordinary text.
        return tokenizer

    def _read_tokenizer(self) -> "Tokenizer":
        from transformers import AutoTokenizer

        try:
            return AutoTokenizer.from_pretrained(
                self.directory, trust_remote_code=False
            ).backend_tokenizer
        except Exception as error:  # The Rust library raises plain Exception.
            raise self._describe_load_error("no usable tokenizer in", error) from None

    def _describe_load_error(self, problem: str, error: Exception) -> InputError:
        if "trust_remote_code" in str(error):
            return InputError(
                f"encoder: {self.directory} requires custom code (`trust_remote_code`), which is "
                "never executed. "
                "Choose an architecture that Transformers includes."
            )
        return InputError(f"encoder: {problem} {self.directory}: {summarize_error(error)}")

    def load_model(self) -> Any:
        """Load it in float32, whatever precision it was saved in."""
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        try:
            model, info = transformers.AutoModel.from_pretrained(
                self.directory,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
        except Exception as error:  # From the architecture's code, or a missing backend.
            raise self._describe_load_error("cannot load", error) from None
        if missing := sorted(key for key in info["missing_keys"] if "pooler" not in key):
            cause = "requires custom code" if hasattr(model.config, "auto_map") else "is incomplete"
            raise InputError(f"encoder: {self.directory} {cause}: it lacks {missing[0]}.")
        return model


_DOWNLOAD_LOCK = threading.Lock()
"""A call waits for a prefetch, rather than logging a second download."""


def fetch_encoder_files(name: str, revision: str | None = None) -> EncoderFiles:
    """Use a directory, else the Hugging Face cache, else the hub. `revision` is a commit there."""
    with _DOWNLOAD_LOCK:
        if Path(name).is_absolute():
            files = EncoderFiles(Path(name))
        else:
            files = EncoderFiles(snapshot := _fetch_snapshot(name, revision), snapshot.name)
    if missing := files.find_missing_file():
        raise InputError(f"encoder: {name} is incomplete: it has no {missing}.")
    return files


def _fetch_snapshot(name: str, revision: str | None) -> Path:
    import huggingface_hub as hub

    def download_snapshot(offline: bool) -> Path:
        patterns = list(FILE_PATTERNS)
        return Path(
            hub.snapshot_download(
                name,
                revision=revision,
                allow_patterns=patterns,
                ignore_patterns="*/*",
                local_files_only=offline,
            )
        )

    try:
        if not EncoderFiles(directory := download_snapshot(offline=True)).find_missing_file():
            return directory
    except OSError:
        pass
    stderr.print(f"Downloading the encoder {name} from Hugging Face")
    if not stderr.is_terminal:
        hub.utils.disable_progress_bars()
    try:
        return download_snapshot(offline=False)
    except hub.errors.GatedRepoError:
        raise InputError(
            f"encoder: {name} is gated. Accept its terms on its Hugging Face page, then run "
            "`hf auth login` or set HF_TOKEN."
        ) from None
    except hub.errors.RepositoryNotFoundError:
        raise InputError(
            f"encoder: {name} is not a directory, nor a model on the hub. For a private model, "
            "set HF_TOKEN."
        ) from None
    except Exception as error:  # Its HTTP client's errors do not derive from OSError.
        if revision:  # Another commit may have the same files. Callers compare the fingerprint.
            return _fetch_snapshot(name, None)
        raise RunError(
            f"Could not download {name} ({summarize_error(error)}). "
            "Give a copy with --set encoder=DIRECTORY."
        ) from None


def serialize_model(model: Any) -> ArrayArchive:
    """Return plain arrays, for workers that have neither the files nor internet access."""
    arrays = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    return ArrayArchive(arrays, model.config.to_dict())


def deserialize_model(archive: ArrayArchive) -> Any:
    import torch
    import transformers
    from transformers.initialization import no_init_weights

    config = transformers.AutoConfig.for_model(**archive.metadata)
    with no_init_weights():
        model = transformers.AutoModel.from_config(config, dtype=torch.float32)
    model.load_state_dict({name: torch.tensor(array) for name, array in archive.arrays.items()})
    return model

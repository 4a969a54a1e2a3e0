"""The Python API for an exported model.

>>> model = Predictor("my_model")                            # doctest: +SKIP
>>> model.predict("The puppies barked.", "puppy").hypernyms  # doctest: +SKIP
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from core.data.examples import get_document_ids
from core.data.lemmatizer import normalize_word
from core.data.tables import build_row, read_table
from core.data.word_search import locate_word
from core.encoding.plain_bert import load_plain_bert
from core.encoding.tokens import tokenize_targets
from core.geometry.region import RegionGeometry
from core.inference.model import SenseModel
from core.inference.model_directory import read_model_directory
from core.inference.queries import Queries, TermQueries
from core.prediction import sentences
from core.prediction.results import Prediction, build_predictions
from core.prediction.tagging import WordFinder
from core.prediction.targets import (
    REQUIRED_COLUMNS,
    Target,
    batch_targets,
    create_term_target,
    list_optional_columns,
    parse_row,
)
from core.utils import hardware
from core.utils.arrays import Array
from core.utils.console import stderr
from core.utils.errors import InputError

if TYPE_CHECKING:
    from core.prediction.evaluation import EvaluationResult

__all__ = ["Prediction", "Predictor"]


class Predictor:
    def __init__(self, directory: str | PathLike[str], *, trust_code: bool = False) -> None:
        """`trust_code` lets a model with a user's geometry execute its Python file."""
        archive, files = read_model_directory(Path(directory).absolute(), trust_code)
        self.tokenizer = files.load_tokenizer()
        pretrained_model = load_plain_bert(files.directory) or files.load_model()
        self.model = SenseModel.from_archive(
            archive, hardware.get_default_device(), pretrained_model
        )

    @property
    def sense_names(self) -> list[str]:
        """The senses that have a prototype, in the order of `embeddings`."""
        return [self.model.inventory.graph.names[sense] for sense in self._prototype_senses]

    @property
    def sense_labels(self) -> list[str]:
        """Their names in words, which differ only for an ontology's identifiers."""
        return list(map(self.model.inventory.graph.get_label, self._prototype_senses))

    @property
    def embeddings(self) -> Array:
        """[sense, embedding] in float32. A box is its centre followed by its half-widths."""
        return self.model.prototypes.cpu().numpy()[self._prototype_senses]

    def compute_containment(self, parent: str, child: str) -> float:
        """Return P(parent | child): how far the child's prototype is inside the parent's."""
        if not isinstance(geometry := self.model.geometry, RegionGeometry):
            raise InputError(f"The model {self.model.settings.model} has no containment.")
        senses = [self.model.find_sense(name) for name in (child, parent)]
        if not self.model.inventory.has_prototype[senses].all():
            root = self.model.inventory.graph.format_sense(0)
            raise InputError(f"{root} is in the taxonomy, but has no examples and so no prototype.")
        x, y = self.model.prototypes[senses].split(1)
        return geometry.compute_log_containment(x, y)[0].exp().item()

    def predict(self, text: str, word: str, start: int | None = None) -> Prediction:
        """Raise InputError if the word is absent, or occurs twice and `start` is not given."""
        return next(self.predict_all([self.query(text, word, start)]))

    def predict_hypernyms(self, word: str, gloss: str = "") -> Prediction:
        """Attach a new term. The result's `hypernyms` are its most probable parents."""
        return next(self.predict_all([create_term_target(self.model, word, gloss, repr(word))]))

    def predict_file(self, path: str | PathLike[str]) -> Iterator[Prediction]:
        """Read a table of `word` with `text` (and `start`, `lemma`, `document`) or with `gloss`.

        The entire file is validated first, then streamed.
        """
        columns = REQUIRED_COLUMNS, list_optional_columns(self.model)
        return self._stream_predictions(
            lambda: (parse_row(self.model, row) for row in read_table(Path(path), *columns))
        )

    def predict_rows(
        self, rows: Iterable[tuple[str, Iterable[tuple[str, object]]]]
    ) -> Iterator[Prediction]:
        """Like `predict_file`. A row is its location for errors and its (column, text) pairs."""
        columns = REQUIRED_COLUMNS + list_optional_columns(self.model)
        return self.predict_all(parse_row(self.model, build_row(*row, columns)) for row in rows)

    def tag_text(self, text: str) -> list[Prediction]:
        """Predict for each word of English `text` that the model covers."""
        return list(self._tag_blocks(sentences.split_blocks(text)))

    def tag_file(self, path: str | PathLike[str]) -> Iterator[Prediction]:
        """Like `tag_text`. The file's encoding is validated first, then it is streamed."""
        deque(sentences.read_blocks(Path(path)), maxlen=0)
        return self._tag_blocks(sentences.read_blocks(Path(path)))

    @torch.inference_mode()
    def evaluate_file(
        self, source: str | PathLike[str], wsdeval: str | None = None
    ) -> "EvaluationResult":
        """Score the rows of a labelled set that the model was not built from."""
        from core.config.parsing import SettingParser
        from core.prediction.evaluation import evaluate_dataset
        from core.prediction.labelled_sets import read_labelled_set

        parser = SettingParser(Path.cwd())
        source, wsdeval = (
            parser.parse_value("test", str(source)),
            parser.parse_value("wsdeval", wsdeval),
        )
        if not len(self.model.provenance.text_hashes):
            stderr.print(
                "This model does not record the sentences that it was built from, so none is "
                "skipped."
            )
        dataset = read_labelled_set(self.model, str(source), wsdeval)
        return evaluate_dataset(self.model, dataset, self._encode_spans)

    # The loaders inside stored MLflow models call `query` and `predict_all` by these names.

    def query(self, text: str, word: str, start: int | None = None, document: str = "") -> Target:
        """Locate and lemmatise `word`, for `predict_all`."""
        lemmas = self.model.lemmatizer.list_lemmas(normalize_word(word))
        return Target(*locate_word(text, word, start), lemmas, repr(word), document)

    def predict_all(self, targets: Iterable[Target]) -> Iterator[Prediction]:
        return self._stream_predictions(list(targets).__iter__)

    def _stream_predictions(
        self, read_targets: Callable[[], Iterator[Target]]
    ) -> Iterator[Prediction]:
        batches = batch_targets(read_targets, self.model.settings.uses_documents)
        return chain.from_iterable(map(self._predict_batch, batches))

    def _tag_blocks(self, blocks: Iterable[str]) -> Iterator[Prediction]:
        for words in self._word_finder.find_batches(sentences.read_sentences(blocks)):
            predictions = self._predict_batch([word.target for word in words])
            yield from (w.restore_offsets(p) for w, p in zip(words, predictions, strict=True))

    @cached_property
    def _word_finder(self) -> WordFinder:
        return WordFinder(self.model.inventory)

    @cached_property
    def _prototype_senses(self) -> list[int]:
        return np.flatnonzero(self.model.inventory.has_prototype).tolist()

    def _encode_spans(self, targets: list[Target]) -> Tensor:
        settings, encoder = self.model.settings, self.model.network.encoder
        assert encoder
        text_ids = {text: i for i, text in enumerate(dict.fromkeys(t.text for t in targets))}
        spans = np.array([(text_ids[t.text], t.start, t.end) for t in targets])
        locations = [target.location for target in targets]
        tokens = tokenize_targets(
            self.tokenizer, [*text_ids], spans, locations, settings.max_tokens
        )
        vectors = encoder(tokens, np.arange(len(targets)))
        # Training read a frozen encoder's vectors from a float16 cache.
        return vectors if settings.train_layers else vectors.half().float()

    @torch.inference_mode()
    def encode_targets(self, targets: list[Target]) -> Queries:
        """A model of terms reads a term's entire definition, and its name alone."""
        spans, names = targets, []
        if self.model.inventory.kind == "terms":
            spans = [t._replace(end=len(t.text)) if t.is_term else t for t in targets]
            names = [t._replace(text=t.text[: t.end]) if t.is_term else t for t in targets]
        vectors, terms = self._encode_spans(spans + names), None
        if names:
            words = [t.text[: t.end] if t.is_term else t.possible_lemmas[0] for t in targets]
            terms = TermQueries(words, vectors[len(targets) :], [t.text for t in targets])
        return Queries(
            vectors=vectors[: len(targets)],
            possible_lemmas=[target.possible_lemmas for target in targets],
            document_ids=get_document_ids([target.document for target in targets]),
            is_training_document=np.zeros(len(targets), bool),
            terms=terms,
        )

    @torch.inference_mode()
    def _predict_batch(self, targets: list[Target]) -> list[Prediction]:
        inventory = self.model.inventory
        needs_hypernyms = [
            inventory.has_new_senses
            or t.is_term
            or t.possible_lemmas[0] not in inventory.id_by_lemma
            for t in targets
        ]
        queries = self.encode_targets(targets)
        scorer = self.model.score_queries(queries, np.flatnonzero(needs_hypernyms))
        return build_predictions(self.model, targets, scorer)

"""A SenseModel's arrays as the predictions that users receive."""

from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from scipy import sparse

from core.inference.model import SenseModel
from core.inference.scoring import CandidateScorer
from core.prediction.targets import Target


class RankedSense(NamedTuple):
    sense: str
    probability: float


@dataclass(frozen=True)
class Prediction:
    """It has no probabilities and no `senses` under `rule: thesis`, or from an older model."""

    text: str
    word: str
    """As it appears in the text."""
    start: int
    """The word's offset in the input: in `text` or, when tagging, in the entire text or file."""
    lemma: str
    """If the word is a form of several lemmas, the one that has `sense`."""
    sense: str | None
    """The most probable of the lemma's senses. None if the model does not have the lemma."""
    gloss: str | None
    is_new: bool
    hypernyms: list[str]
    """The senses that it would belong under if it were new, most probable first."""
    probability: float | None
    """Of `sense`."""
    senses: list[RankedSense]
    """Their probabilities and `new_probability` sum to 1."""
    new_probability: float | None
    hypernym_probabilities: list[float] | None
    """None also if dev had no hypernym items to calibrate them on."""
    label: str | None
    """The name in words of `sense`. It differs only if that is an ontology's identifier."""
    hypernym_labels: list[str]
    text_start: int = 0
    """The offset of `text` in the input."""


def build_predictions(
    model: SenseModel, targets: list[Target], scorer: CandidateScorer
) -> list[Prediction]:
    decisions, graph = model.decision_rule.predict(scorer), model.inventory.graph
    probabilities = model.compute_probabilities(scorer)
    hypernym_rows = {q: row for row, q in enumerate(scorer.batch.hypernyms.query_indices.tolist())}

    def build_prediction(query: int, target: Target) -> Prediction:
        sense, row = int(decisions.sense_ids[query]), hypernym_rows.get(query)
        hypernyms = (
            [] if row is None else [h for h in decisions.hypernym_ids[row].tolist() if h >= 0]
        )
        by_sense = _get_row(probabilities.senses, query) if probabilities else {}
        hypernym_probabilities = None
        if probabilities and probabilities.hypernyms is not None:
            by_hypernym = {} if row is None else _get_row(probabilities.hypernyms, row)
            hypernym_probabilities = [by_hypernym.get(hypernym, 0.0) for hypernym in hypernyms]
        return Prediction(
            text=target.text,
            word=target.text[target.start : target.end],
            start=target.start,
            lemma=model.inventory.select_lemma(target.possible_lemmas, sense),
            sense=graph.names[sense] if sense >= 0 else None,
            gloss=graph.glosses[sense] or None if sense >= 0 else None,
            is_new=bool(decisions.is_new[query]),
            hypernyms=[graph.names[hypernym] for hypernym in hypernyms],
            probability=by_sense.get(sense),
            senses=[
                RankedSense(graph.names[sense_id], probability)
                for sense_id, probability in sorted(by_sense.items(), key=lambda item: -item[1])
            ],
            new_probability=float(probabilities.new_sense[query]) if probabilities else None,
            hypernym_probabilities=hypernym_probabilities,
            label=graph.get_label(sense) if sense >= 0 else None,
            hypernym_labels=[graph.get_label(hypernym) for hypernym in hypernyms],
        )

    return [build_prediction(query, target) for query, target in enumerate(targets)]


def _get_row(matrix: sparse.csr_array, row: int) -> dict[int, float]:
    entries = slice(*matrix.indptr[row : row + 2])
    return dict(zip(matrix.indices[entries].tolist(), matrix.data[entries].tolist(), strict=True))


def format_prediction(prediction: Prediction) -> str:
    p = prediction
    start, end = p.start - p.text_start, p.start - p.text_start + len(p.word)
    lines = [f"{p.text[:start]}[{p.word}]{p.text[end:]}"]
    sense = _format_sense(p.sense, p.label, p.probability) if p.sense else None
    sense = f"{sense} ({p.gloss})" if p.gloss else sense
    lines.append(f"  sense      {sense or 'none: the word is not in the training data'}")
    lines.append(f"  new sense  {'yes' if p.is_new else 'no'}")
    if p.sense and p.new_probability is not None:
        lines[-1] += f" (probability of new {p.new_probability:.2f})"
    probabilities = p.hypernym_probabilities or repeat(None)
    if hypernyms := list(map(_format_sense, p.hypernyms, p.hypernym_labels, probabilities)):
        lines.append(f"  hypernyms  {', '.join(hypernyms)}")
    return "\n".join(map(_join_lines, lines))


def format_tagged_word(prediction: Prediction) -> str:
    """Return its start and end offsets, the word, its sense and whether that is new, with tabs."""
    p = prediction
    sense = _format_sense(p.sense or "", p.label, p.probability)
    cells = (
        p.start,
        p.start + len(p.word),
        " ".join(p.word.split()),
        _join_lines(sense),
        "new" * p.is_new,
    )
    return "\t".join(map(str, cells)).rstrip()


def _join_lines(text: str) -> str:
    """Users' text may have line breaks and tabs, which would start another record or cell."""
    return " ".join(text.replace("\t", " ").splitlines())


def _format_sense(name: str, label: str | None, probability: float | None) -> str:
    text = name if label in (None, name) else f"{name} ({label})"
    return text if probability is None else f"{text} {probability:.2f}"

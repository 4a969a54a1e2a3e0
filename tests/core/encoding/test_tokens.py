import pytest

from core.encoding.pretrained import fetch_encoder_files
from core.utils.errors import InputError
from tests.support.tokens import get_subwords, tokenize_spans


def test_a_window_contains_its_target_and_a_word_without_tokens_is_refused(toy_settings):
    tokenizer = fetch_encoder_files(toy_settings["encoder"]).load_tokenizer()
    tokens = tokenize_spans(tokenizer, ["very " * 40 + "pan"], [[0, 200, 203]], max_tokens=16)
    assert len(tokens.ids) == 16 and get_subwords(tokenizer, tokens, 0) == ["pan"]
    with pytest.raises(InputError, match="id1: the encoder has no token"):
        tokenize_spans(tokenizer, spans=[[0, 0, 3], [1, 4, 5]])


@pytest.mark.slow
def test_typographic_punctuation_and_spaces_give_the_same_tokens():
    tokenizer = fetch_encoder_files("FacebookAI/roberta-base").load_tokenizer()
    plain, typographic = (
        tokenize_spans(tokenizer, [text], [[0, 8, 12]])
        for text in ('It\'s a "bank" - yes', "It’s\u00a0a “bank” – yes")
    )
    assert plain.ids.tolist() == typographic.ids.tolist()
    assert get_subwords(tokenizer, typographic, 0) == ["bank"]

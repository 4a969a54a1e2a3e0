from hypothesis import given
from hypothesis import strategies as st

from core.data.examples import Example
from core.data.splits import split_user_corpus


@given(
    st.lists(st.tuples(st.integers(0, 20), st.integers(0, 40), st.integers(0, 9)), min_size=1),
    st.booleans(),
    st.integers(0, 6),
)
def test_no_sentence_is_in_two_splits_and_test_never_changes(rows, with_documents, fold):
    examples = [
        Example(str(i), "", str(document) * with_documents, str(text), 0, 1, str(sense // 3), [])
        for i, (document, text, sense) in enumerate(rows)
    ]
    senses = [sense for *_, sense in rows]
    first, splits = (split_user_corpus(examples, senses, ["dev", "test"], f)[0] for f in (0, fold))
    assert [split == "test" for split in splits] == [split == "test" for split in first]
    texts = [example.text for example in examples]
    assert len(set(zip(texts, splits, strict=True))) == len(set(texts))


def test_typographic_punctuation_and_spaces_do_not_change_the_splits():
    def split_corpus(template):
        examples = [Example(str(i), "", "", template % i, 0, 1, "word", []) for i in range(40)]
        return split_user_corpus(examples, [i % 5 for i in range(40)], ["dev", "test"], 0)

    assert split_corpus("It’s\N{NO-BREAK SPACE}“%d”  now") == split_corpus('It\'s "%d" now')

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.prediction.cleaning import clean_text


@pytest.mark.parametrize(
    ("pasted", "expected"),
    [
        ("police—officers, dog— and dog--cat", "police -- officers, dog -- and dog -- cat"),
        ("a tail- or dog[1]cat.[2]The <fox> <B>hen</B>", "a tail - or dog cat. The <fox> hen"),
        ("a dog- or -cat, well-known", "a dog - or - cat, well-known"),
        ('[bird](birds_(a).md "Birds") ![cat](a.png) [dog][1] [[fox]]', "bird cat dog fox"),
        (
            "dog.[1] cat[2, 3][a], fox.[citation needed] hen[^x] owl[[4]](a.md)",
            "dog. cat, fox. hen owl",
        ),
        ("dog.¹² cat† fox.12 Next, 3.14", "dog. cat fox. Next, 3.14"),
        ("**dog**s _cat_ `fox` ~~hen~~ <b>owl</b><sup>1</sup> a_b", "dogs cat fox hen owl a_b"),
        ("ele-\r\nphant ele- phant ele\u00ad\nphant ele\u00adph\u200bant", "elephant " * 4),
        ("cat-\nalog fire-\nengine oligo-\ndendrocyte", "catalog fire-engine oligodendrocyte"),
        ("ﬁsh ｄｏｇ cafe\u0301\u00a0dog’s &amp; cat\\!", "fish dog café dog's & cat!"),
        ("> fire\n> engine\n```python\nowl\n```\n[1]: owls.md\n***", "fire engine owl"),
    ],
)
def test_pasted_text_becomes_the_clean_text(pasted, expected):
    assert clean_text(pasted).text.split() == expected.split()


@pytest.mark.parametrize("text", ["# fire\nengine", "- fire\n- engine", "| fire | engine |"])
def test_headings_items_and_cells_are_separate_paragraphs(text):
    paragraphs = map(str.split, clean_text(text).text.split("\n\n"))
    assert list(filter(None, paragraphs)) == [["fire"], ["engine"]]


@given(st.lists(st.sampled_from([*"[]()*_-—#|>\n\r .1ﬁ\u00ad\u0301", "dog", "&amp;"])).map("".join))
def test_offsets_are_ordered_and_point_to_the_original_letters(text):
    clean = clean_text(text)
    assert len(clean.text) == len(clean.starts) == len(clean.ends)
    assert (np.diff(clean.starts) >= 0).all() and (clean.starts < clean.ends).all()
    for character, start, end in zip(clean.text, clean.starts, clean.ends, strict=True):
        assert character not in "do" or text[start:end] == character

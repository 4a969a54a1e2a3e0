import contextlib
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.examples import read_examples
from core.utils.errors import InputError
from tests.support.tables import FUZZED_TEXT, format_csv, write_table

ROWS = [
    ["text", "word", "sense"],
    ['The "café", closed; sad', "café", "007"],
    ["An NA", "NA", "NA"],
]


@pytest.mark.parametrize(
    "content",
    [
        format_csv(ROWS),
        "\ufeff" + format_csv(ROWS, lineterminator="\r\n"),
        format_csv(ROWS, lineterminator="\r"),
        format_csv(ROWS, delimiter=";"),
        "sep=;\n" + format_csv(ROWS, delimiter=";"),
        format_csv(ROWS, delimiter="\t"),
        "\n".join(map("\t".join, ROWS)),
        format_csv([[" Text", "WORD ", " Sense "], *ROWS[1:]]),
        format_csv([["id", *row, ""] for row in ROWS]),
        format_csv([["My senses, 2027"], [], ROWS[0], [], ROWS[1], ["", "", ""], ROWS[2], []]),
        unicodedata.normalize("NFD", format_csv(ROWS)),
        "\n".join(json.dumps(dict(zip(ROWS[0], row, strict=True))) for row in ROWS[1:]),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    examples = read_examples(write_table(tmp_path, content))
    assert [[e.text, e.text[e.start : e.end], *e.labels] for e in examples] == ROWS[1:]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,word\na,a\n", "line 1: the header lacks sense"),
        ("text,word,sense\n\nwell, a bank,bank,s\n", "line 3: 4 cells"),
        ("text,word,sense\na bank,bank,\n", "line 2: `sense` is empty"),
        ('text,word,sense\n"a\nbank",bank,s\na river,bank,s\n', "line 4: 'bank' is not in"),
        ("text,word,sense\nbank on a bank,bank,s\n", "line 2: .* 2 times.* 0 or 10"),
        ("text,word,sense,start\na bank,bank,s,3\n", "line 2: .* can be 2"),
        ("text,word,sense,start\na bank,bank,s,x\n", "line 2: `start` must be"),
        ("text,word,sense,Text\na,a,s,b\n", "two columns called `text`"),
        ('text,word,sense\n"open,open,s\nb,b,s\n', "line 2: "),
        (b"text,word,sense\ncaf\xe9,caf\xe9,s\n", "line 2: not UTF-8"),
        ("text,word,sense\n" + "a" * 200_000, "line 2: longer than"),
        ('{"text": ' + "[" * 50_000, "line 1: not one JSON object"),
        ('{"text": ["a"], "word": "a", "sense": "s"}', "line 1: `text` must be text"),
        ('{"text": "\\ud800 a", "word": "a", "sense": "s"}', "line 1: not one JSON object"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_invalid_file_names_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_examples(write_table(tmp_path, content))


def test_an_underscore_is_a_missing_lemma(tmp_path):
    path = write_table(tmp_path, "text,word,sense,lemma\nTwo Pans,Pans,pan,_\n")
    (example,) = read_examples(path)
    assert (example.lemma, example.word_form) == ("pans", "pans")


@given(
    st.sampled_from(["", "text,word,sense,start,lemma\n", "text\tword\tsense\n", '{"text":']),
    FUZZED_TEXT,
)
def test_fuzzed_tables_are_read_or_refused(tmp_path, header, body):
    with contextlib.suppress(InputError):
        for example in read_examples(write_table(tmp_path, header + body)):
            assert 0 <= example.start < example.end <= len(example.text)

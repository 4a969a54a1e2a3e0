import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.tables import read_table
from core.utils.errors import InputError
from tests.support.tables import format_csv, write_table

CELLS = st.text(st.sampled_from("ab1,;|\"' é日\n"), min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELLS, CELLS)), st.sampled_from(",;|"))
def test_whatever_a_csv_writer_saves_is_read_back(tmp_path, rows, separator):
    path = write_table(tmp_path, format_csv([("child", "parent"), *rows], delimiter=separator))
    assert [tuple(row.cells.values()) for row in read_table(path, ("child", "parent"))] == rows


def test_a_file_over_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**31)
    with pytest.raises(InputError, match="larger than the limit"):
        list(read_table(tmp_path / "huge.csv", ("text",)))


def test_an_empty_json_lines_file_is_refused(tmp_path):
    (tmp_path / "rows.jsonl").write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        list(read_table(tmp_path / "rows.jsonl", ("text",)))


@pytest.mark.parametrize(
    "text",
    [
        "Here it is:\n```csv\nword,gloss\ndog,An animal.\n```\n\n",
        "~~~\nword\tgloss\ndog\tAn animal.\n~~~",
        '```json\n{"word": "dog", "gloss": "An animal."}\n```\n',
        "```\n| word | gloss |\n|:-----|------:|\n| dog  | An animal. |\n```\n",
    ],
)
def test_markdown_syntax_is_not_a_row(tmp_path, text):
    rows = read_table(write_table(tmp_path, text), ("word",), ("gloss",))
    assert [(row.get_cell("word"), row.get_cell("gloss")) for row in rows] == [
        ("dog", "An animal.")
    ]


def test_text_after_a_closing_fence_is_refused(tmp_path):
    path = write_table(tmp_path, "```\nword\ndog\n```\n```\nword\ncat\n```\nGood luck\n")
    with pytest.raises(InputError, match="line 9: text follows the table's closing fence"):
        list(read_table(path, ("word",)))

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data import framework
from core.utils.errors import InputError

XML = b"""<corpus><text id="d0"><sentence id="d0.s0"><wf>It</wf>
<instance id="a" lemma="take_place">took place</instance><instance id="b">here</instance>
</sentence></text></corpus>"""
KEYS = b"a k1 k2\r\n\r\nb k3\r\n"
ENTITY_XML = b'<!DOCTYPE c [<!ENTITY e SYSTEM "other.txt">]>' + XML.replace(b"It", b"&e;")


def parse_corpus(xml=XML, keys=KEYS):
    return framework.parse_corpus(xml, keys, "x.xml", "x.key")


def test_instances_have_their_spans_and_all_their_keys():
    assert [(e.text[e.start : e.end], e.lemma, e.labels, e.document) for e in parse_corpus()] == [
        ("took place", "take_place", ["k1", "k2"], "d0"),
        ("here", "here", ["k3"], "d0"),
    ]
    assert parse_corpus(XML.replace(b"take_place", b"_"))[0].lemma == "took_place"


@pytest.mark.parametrize(
    ("xml", "keys", "message"),
    [
        (XML, b"a k1", "instance b: x.key has no line"),
        (XML, KEYS + b"c k4", "c is not an instance"),
        (XML, b"a k1\nb", "x.key, line 2"),
        (XML.replace(b'"b"', b'"a"'), KEYS, "used twice"),
        (XML[:-5], KEYS, "not well-formed XML.*line 3"),
        (b"<a>" * 100_000, KEYS, "levels of nesting"),
        (ENTITY_XML, KEYS, "entity"),
    ],
    ids=range(7),
)
def test_invalid_files_are_refused(xml, keys, message):
    with pytest.raises(InputError, match=message):
        parse_corpus(xml, keys)


@given(
    st.integers(0, len(XML)),
    st.integers(0, 30),
    st.binary(max_size=3) | st.sampled_from(XML.split()),
)
def test_fuzzed_xml_is_read_or_refused(offset, length, replacement):
    with contextlib.suppress(InputError):
        examples = parse_corpus(XML[:offset] + replacement + XML[offset + length :])
        assert [example.id for example in examples] == ["a", "b"]


def test_the_five_sets_make_up_all(wsdeval):
    names = "senseval2", "senseval3", "semeval2007", "semeval2013", "semeval2015", "all"
    *sizes, total = (len(framework.read_evaluation_set(name, wsdeval)) for name in names)
    assert sum(sizes) == total == 7253

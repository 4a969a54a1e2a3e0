"""The XML and key files of the WSD Evaluation Framework (Raganato et al., 2017)."""

import io
import zipfile
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from core.data.downloads import fetch_framework
from core.data.examples import Example, join_words
from core.data.lemmatizer import normalize_word
from core.utils.errors import InputError
from core.utils.text import MAX_DATA_BYTES, check_file, decode_utf8, to_nfc

MAX_XML_DEPTH = 20
ALL_INSTANCE_COUNT, ALL_NOUN_COUNT = 7253, 4300


def find_key_file(xml_path: Path) -> Path:
    stem = xml_path.stem.removesuffix(".data")
    for suffix in (".gold.key.txt", ".key.txt", ".key"):
        if (key_path := xml_path.with_name(stem + suffix)).is_file():
            return key_path
    raise InputError(f"{xml_path}: its key file, {stem}.gold.key.txt, is not in that directory.")


def read_xml_corpus(xml_path: Path) -> list[Example]:
    key_path = find_key_file(xml_path)
    check_file(xml_path)
    check_file(key_path)
    return parse_corpus(xml_path.read_bytes(), key_path.read_bytes(), str(xml_path), str(key_path))


def read_set_files(name: str, wsdeval: str | None) -> tuple[bytes, bytes]:
    """Return the XML and the keys of one evaluation set, from the framework's directory or zip."""
    path = Path(wsdeval) if wsdeval else fetch_framework(check_download)
    return _read_member(path, f"{name}.data.xml"), _read_member(path, f"{name}.gold.key.txt")


def read_evaluation_set(name: str, wsdeval: str | None) -> list[Example]:
    return parse_corpus(*read_set_files(name, wsdeval), name, f"{name}'s keys")


def check_download(path: Path) -> None:
    examples = read_evaluation_set("all", str(path))
    noun_count = sum("%1:" in example.labels[0] for example in examples)
    if (len(examples), noun_count) != (ALL_INSTANCE_COUNT, ALL_NOUN_COUNT):
        raise InputError(f"ALL has {len(examples)} instances instead of {ALL_INSTANCE_COUNT}")


def _read_member(container: Path, name: str) -> bytes:
    if container.is_dir():
        for depth in range(4):
            for path in sorted(container.glob("*/" * depth + "*" + name[name.index(".") :])):
                if path.name.lower() == name:
                    check_file(path)
                    return path.read_bytes()
    else:
        try:
            with zipfile.ZipFile(container) as archive:
                for info in archive.infolist():
                    if Path(info.filename).name.lower() == name:
                        if info.file_size > MAX_DATA_BYTES:
                            raise InputError(
                                f"{container}: {name} is over {MAX_DATA_BYTES:,} bytes."
                            )
                        return archive.read(info)
        except zipfile.BadZipFile:
            raise InputError(f"{container}: not a directory or a valid zip file.") from None
    raise InputError(f"{container}: has no {name}. `wsdeval` is the framework's directory or zip.")


def parse_keys(text: str, source: str) -> dict[str, list[str]]:
    keys: dict[str, list[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if fields := to_nfc(line).split():
            if len(fields) == 1:
                raise InputError(f"{source}, line {number}: {fields[0]} has no sense after it.")
            keys.setdefault(fields[0], []).extend(fields[1:])
    return keys


def parse_corpus(xml: bytes, key_bytes: bytes, xml_source: str, key_source: str) -> list[Example]:
    keys = parse_keys(decode_utf8(key_bytes, key_source), key_source)
    examples: dict[str, Example] = {}
    for document, sentence in _parse_sentences(xml, xml_source):
        text, spans = join_words(["".join(word.itertext()).strip() for word in sentence])
        for word, (start, end) in zip(sentence, spans, strict=True):
            if word.tag.lower() != "instance":
                continue
            instance_id = to_nfc(word.get("id", "")).strip()
            location = f"{xml_source}, instance {instance_id or 'without an id'}"
            if instance_id in examples:
                raise InputError(f"{location}: this id is used twice.")
            if instance_id not in keys:
                raise InputError(f"{location}: {key_source} has no line for it.")
            lemma = normalize_word(word.get("lemma", "")) or normalize_word(text[start:end])
            labels, pos = keys[instance_id], word.get("pos", "").strip()[:1].lower()
            examples[instance_id] = Example(
                instance_id, location, document, text, start, end, lemma, labels, pos=pos
            )
    if unknown_id := next((key_id for key_id in keys if key_id not in examples), None):
        raise InputError(
            f"{key_source}: {unknown_id} is not an instance in a sentence of {xml_source}."
        )
    return list(examples.values())


def _parse_sentences(xml: bytes, source: str) -> list[tuple[str, Element]]:
    """Return each sentence with the id of its document."""
    sentences, document, depth = [], "", 0
    try:
        for event, element in ElementTree.iterparse(io.BytesIO(xml), ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_XML_DEPTH:
                raise InputError(f"{source}: more than {MAX_XML_DEPTH} levels of nesting.")
            if (event, element.tag.lower()) == ("start", "text"):
                document = element.get("id", "")
            elif (event, element.tag.lower()) == ("end", "sentence"):
                sentences.append((document, element))
    except DefusedXmlException:
        raise InputError(f"{source}: XML entity declarations are not allowed.") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{source}: not well-formed XML: {error}.") from None
    return sentences

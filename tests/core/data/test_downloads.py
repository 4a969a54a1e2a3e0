import functools
import http.server
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from core.data import downloads, framework
from core.utils.errors import RunError
from tests.core.data.test_framework import KEYS, XML


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves tmp_path on loopback. A URL that contains `truncated` ends early."""
    monkeypatch.setenv("PROTOBOX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, destination):
            self.server.requested_paths.append(self.path)
            destination.write(source.read(50 if "truncated" in self.path else None))

    with zipfile.ZipFile(tmp_path / "small.zip", "w") as archive:
        archive.writestr("top/ALL/ALL.data.xml", XML)
        archive.writestr("top/ALL/ALL.gold.key.txt", KEYS)
    (tmp_path / "html.zip").write_text("<html>Down for maintenance</html>")
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url, server.requested_paths = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", ["html.zip", "small.zip?truncated", "absent.zip", "small.zip"])
def test_an_incomplete_framework_is_never_cached(server, tmp_path, name):
    with pytest.raises(RunError, match="--set wsdeval=PATH"):
        downloads.fetch_framework(framework.check_download, f"{server.url}/{name}")
    assert {path.suffix for path in (tmp_path / "cache").iterdir()} <= {".lock"}


def test_four_concurrent_cold_starts_make_one_download(server):
    def fetch_framework(_):
        return downloads.fetch_framework(lambda path: None, f"{server.url}/small.zip")

    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(fetch_framework, range(4)))
    assert server.requested_paths == ["/small.zip"]
    assert framework.read_set_files("all", str(path)) == (XML, KEYS)


def test_an_installed_corpus_is_used_and_a_missing_one_explained(tmp_path, monkeypatch):
    def fail_download(directory):
        (directory / "corpora" / "semcor").mkdir(parents=True)
        raise OSError("unreachable")

    monkeypatch.setenv("PROTOBOX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("nltk.data.path", [str(tmp_path)])
    monkeypatch.setattr(downloads, "_download_with_nltk", fail_download)
    monkeypatch.setattr(downloads, "_download_from_conda", fail_download)
    (tmp_path / "corpora").mkdir()
    with zipfile.ZipFile(tmp_path / "corpora" / "wordnet.zip", "w") as archive:
        archive.writestr("wordnet/data.noun", "nouns")
    assert (downloads.fetch_nltk_corpus("wordnet") / "data.noun").read_text() == "nouns"
    for _ in range(2):
        with pytest.raises(RunError, match="NLTK_DATA"):
            downloads.fetch_nltk_corpus("semcor")

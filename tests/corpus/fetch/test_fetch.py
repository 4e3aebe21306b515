"""Against a loopback server that gives the replies which each archive documents."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from erstwhile.corpus.dating import decide
from erstwhile.corpus.fetch.gutenberg import fetch_gutenberg
from erstwhile.corpus.fetch.internet_archive import fetch_internet_archive
from erstwhile.corpus.readers.listing import list_sources
from erstwhile.corpus.readers.reading import read
from erstwhile.corpus.readers.settings import ReadSettings
from erstwhile.errors import UserError

TEXT = b"The wheel turned.\n" * 20_000
COMMIT = "c" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        path = unquote(address.path)
        self.server.seen.append((self.command, path, self.headers))
        body = self.server.routes.get(path)
        body = body(parse_qs(address.query)) if callable(body) else body
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        faults = self.server.faults.get(path) if self.command != "HEAD" else None
        fault = faults.pop(0) if faults else None
        if body is None or isinstance(fault, int):
            return self.reply(fault or 404, b"", {"Retry-After": "0"})
        headers = {"ETag": f'"{hashlib.md5(body).hexdigest()}"', "X-Repo-Commit": COMMIT}
        if "Range" in self.headers and self.headers["If-Range"] == headers["ETag"]:
            return self.reply(206, body[int(self.headers["Range"][6:-1]) :], headers, fault)
        return self.reply(200, body, headers, fault)

    do_HEAD = do_POST = do_GET

    def reply(self, status, body, headers, fault=None):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write({"cut": body[: len(body) // 2], "garbled": body.upper()}.get(fault, body))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.routes, server.faults, server.seen = {}, {}, []
        server.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_ENDPOINT", server.address)
        monkeypatch.setenv("HF_HOME", str(tmp_path / ".hub"))
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def years(source):
    settings = ReadSettings()
    return {
        d.id: decide(d).latest for unit in list_sources([str(source)], settings) for d in read(unit, settings)
    }


@pytest.fixture
def mirror(server):
    server.routes["/cache/epub/feeds/pg_catalog.csv"] = (
        b"Text#,Type,Issued,Title,Language,Authors,Subjects,LoCC,Bookshelves\n"
        b'1,Text,2004-05-01,Mills,en,"Miller, Ann, 1800-1870",Science,Q,\n'
        b'2,Text,2004-05-01,Weirs,en,"Hale, Tom, 1820-1880",Fiction,PR,\n'
        b'3,Text,2004-05-01,Jets,en,"Young, Al, 1910-1980",Science,Q,\n'
        b'4,Sound,2004-05-01,Mills,en,"Miller, Ann, 1800-1870",Science,Q,\n'
        b'5,Text,2004-05-01,Moulins,fr,"Miller, Ann, 1800-1870",Science,Q,\n'
    )
    for number in range(1, 6):
        server.routes[f"/cache/epub/{number}/pg{number}.txt"] = TEXT
        server.routes[f"/cache/epub/{number}/pg{number}.rdf"] = b"<RDF/>"
    return server


def test_gutenberg_states_the_size_then_gives_a_folder_that_can_be_built(erstwhile, mirror, tmp_path):
    command = (
        "fetch",
        "gutenberg",
        "--out",
        tmp_path,
        "--cutoff",
        1899,
        "--mirror",
        mirror.address,
        "--pause",
        0,
    )
    assert "4 files, about 752.0 kB" in erstwhile(*command, "--dry-run").stderr
    assert not list(tmp_path.glob("*.txt"))
    assert json.loads(erstwhile(*command, "--json").stdout)["downloaded"] == 4
    assert years(tmp_path) == {"pg1.txt": 1870, "pg2.txt": 1880}
    assert all(headers["User-Agent"].startswith("erstwhile/") for _, _, headers in mirror.seen)
    mirror.seen.clear()
    assert json.loads(erstwhile(*command, "--json").stdout)["already_there"] == 4
    assert not mirror.seen


def test_a_cut_download_resumes_where_it_stopped_even_in_a_later_run(mirror, tmp_path):
    mirror.faults["/cache/epub/1/pg1.txt"] = [429, "cut", *[503] * 5]
    options = {"subject": "science", "cutoff": 1899, "mirror": mirror.address, "pause": 0}
    with pytest.raises(UserError, match="run the command again"):
        fetch_gutenberg(tmp_path, **options)
    assert not (tmp_path / "pg1.txt").exists()
    assert fetch_gutenberg(tmp_path, **options).downloaded == 1
    assert (tmp_path / "pg1.txt").read_bytes() == TEXT
    assert int(mirror.seen[-1][2]["Range"][6:-1]) > 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pg1.rdf", "pg1.txt", "pg_catalog.csv"]


def test_a_missing_book_is_reported_and_the_rest_are_fetched(mirror, tmp_path):
    del mirror.routes["/cache/epub/1/pg1.txt"]
    result = fetch_gutenberg(tmp_path, numbers=[1, 2], mirror=mirror.address, pause=0)
    assert result.skipped == [f"{mirror.address}/cache/epub/1/pg1.txt is not available (HTTP 404)."]
    assert (tmp_path / "pg2.txt").exists()


def archive(server, tmp_path, pages):
    items = {
        "good": {"date": "1850"},
        "other": {"date": ["1860"], "subject": ["Law", "Chemistry -- History"]},
        "late": {"date": "1950"},
        "journal": {"date": "1850", "volume": "66"},
        "lent": {"date": "1850", "access-restricted-item": "true"},
        "novel": {"date": "1850", "subject": "Fiction"},
    }
    file = {"name": "stem 1_djvu.txt", "size": str(len(TEXT)), "md5": hashlib.md5(TEXT).hexdigest()}
    for name, fields in items.items():
        metadata = {"identifier": name, "subject": "Chemistry"} | fields
        server.routes[f"/metadata/{name}"] = {
            "metadata": metadata,
            "files": [file, {"name": "../x_djvu.txt"}],
        }
        server.routes[f"/download/{name}/stem 1_djvu.txt"] = TEXT
    server.routes["/metadata/gone"] = {}

    def scrape(query):
        assert query["q"] == ['mediatype:texts AND year:[1840 TO 1899] AND subject:"chemistry"']
        return pages[query.get("cursor", [""])[0]]

    server.routes["/services/search/v1/scrape"] = scrape
    return fetch_internet_archive(
        tmp_path, years="1840-1899", subject="chemistry", host=server.address, pause=0
    )


def page(names, total, **cursor):
    return {"items": [{"identifier": name} for name in names], "count": len(names), "total": total, **cursor}


def test_the_archive_is_paged_and_every_item_is_checked_again(server, tmp_path, capsys):
    server.faults["/download/good/stem 1_djvu.txt"] = ["garbled"]
    pages = {
        "": page(["good", "late", "journal", "lent"], 8, cursor="b"),
        "b": page(["other", "gone", "novel", ".."], 8),
    }
    result = archive(server, tmp_path, pages)
    assert "2 files, 720.0 kB" in capsys.readouterr().err
    assert years(tmp_path) == {"good/stem 1_djvu.txt": 1850, "other/stem 1_djvu.txt": 1860}
    assert (tmp_path / "good/stem 1_djvu.txt").read_bytes() == TEXT
    assert [why.partition(":")[0] for why in result.skipped] == [
        "late",
        "journal",
        "lent",
        "gone",
        "novel",
        "..",
    ]
    assert archive(server, tmp_path, pages).already_there == 2


@pytest.mark.parametrize(
    ("pages", "message"),
    [
        ({"": {"error": "too busy"}}, "refused the search.*too busy"),
        (dict.fromkeys(["", "b"], page(["good"], 2, cursor="b")), "repeated a page"),
        ({"": page(["good"], 2)}, "no usable answer"),
        ({"": b"<html>Maintenance</html>"}, "no usable answer"),
        ({"": page([], 0)}, "No item matches"),
    ],
)
def test_a_faulty_search_is_noticed(server, tmp_path, pages, message):
    with pytest.raises(UserError, match=message):
        archive(server, tmp_path, pages)


@pytest.fixture
def hub(server):
    files = {f"{n}.jsonl": b'{"id": "%d", "text": "Row.", "year": 185%d}\n' % (n, n) for n in range(4)}
    files["loader.py"] = b"pass"
    tree = [{"type": "file", "path": name, "size": len(body), "oid": name} for name, body in files.items()]
    server.routes["/api/datasets/hale/mills"] = {"id": "hale/mills", "sha": COMMIT}
    for revision in ("main", COMMIT):
        server.routes[f"/api/datasets/hale/mills/tree/{revision}"] = tree
        server.routes |= {
            f"/datasets/hale/mills/resolve/{revision}/{name}": body for name, body in files.items()
        }
    return server


def test_the_hub_gives_files_from_throughout_and_no_code(erstwhile, hub, tmp_path):
    command = ("fetch", "hub", "hale/mills", "--out", tmp_path / "out")
    assert "2 files, 84 bytes" in erstwhile(*command, "--limit", 2).stderr
    assert years(tmp_path / "out") == {"0": 1850, "2": 1852}
    assert json.loads(erstwhile(*command, "--json").stdout)["downloaded"] == 2
    assert not (tmp_path / "out/loader.py").exists()
    assert "mend --include" in erstwhile(*command, "--include", "*.csv", fails=True).stderr


def test_a_hub_address_is_a_source(hub):
    # The client reads its endpoint when it is imported, so this needs a process of its own.
    program = """
from erstwhile.corpus.readers import listing, reading, settings
chosen = settings.ReadSettings()
units = listing.list_sources(["hf://datasets/hale/mills"], chosen)
print([d.id for unit in units for d in reading.read(unit, chosen)])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=os.environ)
    assert done.stdout == "['0', '1', '2', '3']\n", done.stderr


def test_a_url_is_a_source_and_a_broken_connection_is_not_a_broken_file(server):
    server.routes["/Mill_1850.txt"] = TEXT
    server.routes["/"] = b'<a href="Mill_1850.txt">Mill</a>'
    assert years(f"{server.address}/Mill_1850.txt") == years(f"{server.address}/") == {"Mill_1850.txt": 1850}
    server.faults["/Mill_1850.txt"] = ["cut"] * 3
    with pytest.raises(UserError, match="run the command again"):
        years(f"{server.address}/Mill_1850.txt")
    with pytest.raises(UserError, match=r"absent\.txt could not be read.*404"):
        years(f"{server.address}/absent.txt")

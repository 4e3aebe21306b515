import json
import shutil
import threading
from contextlib import contextmanager

import openai
import pytest

from erstwhile.inference.local import LocalModel
from erstwhile.serve.server import Server
from erstwhile.serve.settings import ServeSettings
from erstwhile.tokenizer.chat import ChatTemplate
from erstwhile.tokenizer.codec import Tokenizer


@pytest.fixture(scope="session")
def serving():
    """Run a real server on a free port of loopback."""

    @contextmanager
    def run(model, key=None, **settings):
        server = Server(model, ServeSettings(port=0, device="cpu", **settings), key)
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server
        finally:
            server.stop()
            thread.join()

    return run


@pytest.fixture(scope="session")
def talker(trained, tmp_path_factory):
    """The trained model with a chat template, and a card that has markup."""
    folder = shutil.copytree(trained / "model", tmp_path_factory.mktemp("served") / "talker")
    file = folder / "tokenizer_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | ChatTemplate(Tokenizer(folder)).described()))
    with (folder / "README.md").open("a") as card:
        card.write("\n<img src=x onerror=alert(1)> [link](javascript:alert(1))\n")
    return folder


@pytest.fixture(scope="session")
def local(talker):
    return LocalModel.open(talker, "cpu")


@pytest.fixture(scope="module")
def server(serving, talker, old_corpus):
    with serving(talker, corpus=old_corpus) as running:
        yield running


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=f"{server.address}/v1", api_key="none", max_retries=0) as opened:
        yield opened

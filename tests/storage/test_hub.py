"""Downloads from a stand-in for the hub, on this machine."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fairface_tf.errors import InputError
from fairface_tf.storage.hub import HubFile, fetch

FILE = HubFile("some/model", "a" * 40, "weights.bin")
CONTENTS = bytes(range(256))


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self, length=None):
        self.server.requests += 1
        self.send_response(200)
        self.send_header("Content-Length", str(length or len(CONTENTS)))
        self.send_header("ETag", "b" * 64)
        self.send_header("X-Repo-Commit", FILE.revision)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD(len(self.server.served))
        self.wfile.write(self.server.served)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.served = 0, CONTENTS
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        yield server
        server.shutdown()


def test_a_download_cut_short_is_an_error_and_the_next_is_whole(server, tmp_path):
    server.served = CONTENTS[:100]
    with pytest.raises(InputError, match=r"Could not download the weights .* Try again"):
        fetch(FILE, tmp_path / "local", "the weights")
    server.served = CONTENTS
    assert fetch(FILE, tmp_path / "local", "the weights").read_bytes() == CONTENTS

    server.requests = 0
    assert fetch(FILE, tmp_path / "local", "the weights").read_bytes() == CONTENTS
    assert server.requests == 0


def test_an_unreachable_hub_is_asked_only_once(server, tmp_path, monkeypatch):
    def hang_up(handler):
        server.requests += 1

    monkeypatch.setattr(Hub, "do_HEAD", hang_up)
    with pytest.raises(InputError, match=r"save https://.*/weights\.bin as .*local"):
        fetch(FILE, tmp_path / "local", "the weights")
    assert server.requests == 1

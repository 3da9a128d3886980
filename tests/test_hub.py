import http.server
import threading
import types

import huggingface_hub
import pytest
from huggingface_hub import constants, errors

from semai_jax import hub
from semai_jax.errors import UnavailableError


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))


def test_a_gated_model_is_named_as_gated(monkeypatch):
    def refuse(*_, **__):
        response = types.SimpleNamespace(headers={}, request=None)
        raise errors.GatedRepoError("403", response=response)

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", refuse)
    with pytest.raises(UnavailableError, match="someone/sam is gated; accept its terms"):
        hub.fetch("someone/sam", "config.json", "")


def test_our_models_stay_at_their_commit_when_the_hub_moves_on(tmp_path):
    model = "facebook/sam-vit-base"
    repository, newer = tmp_path / "models--facebook--sam-vit-base", "0" * 40
    for commit in (hub.REVISIONS[model], newer):
        (repository / "snapshots" / commit).mkdir(parents=True)
        (repository / "snapshots" / commit / "config.json").write_text(commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(newer)
    assert hub.fetch(model, "config.json", "").read_text() == hub.REVISIONS[model]


def test_a_download_works_with_a_timeout_that_stands_for_never(monkeypatch):
    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for header in ("Content-Length", 2), ("ETag", "a"), ("X-Repo-Commit", "0" * 40):
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
        try:
            assert hub.fetch("someone/sam", "config.json", "").read_text() == "{}"
        finally:
            server.shutdown()

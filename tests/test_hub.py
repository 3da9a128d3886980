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

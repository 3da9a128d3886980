"""Pretrained weights, by their name on the Hugging Face hub or from a folder."""

import contextlib
import functools
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors

from semai_jax.errors import InputError, UnavailableError, first_line
from semai_jax.runtime import writable

# The commits that our weights and figures were made with. Any other model is taken at its latest.
REVISIONS = {
    "facebook/sam-vit-base": "70c1a07f894ebb5b307fd9eaaee97b9dfc16068f",
    "facebook/sam-vit-huge": "87aecf0df4ce6b30cd7de76e87673c49644bdf67",
    "timm/inception_v3.tv_in1k": "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
}
_LONGEST_TIMEOUT = 86_400  # Seconds. With over 24 days, the hub's HTTP library cannot connect.
_NOT_ON_HUB = (
    errors.HFValidationError,
    errors.RepositoryNotFoundError,
    errors.RemoteEntryNotFoundError,
)


def fetch(model: str, file: str, advice: str) -> Path:
    """Finds one of a model's files, and goes to the network only for one that is not here.

    `advice` ends the message if there is no such model.
    """
    if Path(model).is_dir():
        if not (path := Path(model, file)).is_file():
            raise InputError(f"{model} holds no {file}; {advice}")
        return path
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)
    revision = REVISIONS.get(model)
    download = functools.partial(huggingface_hub.hf_hub_download, model, file, revision=revision)
    try:
        with contextlib.suppress(errors.LocalEntryNotFoundError):
            return Path(download(local_files_only=True))
        # Offline, a download would retry aloud for half a minute. This fails at once.
        url = huggingface_hub.hf_hub_url(model, file, revision=revision)
        huggingface_hub.get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        return Path(download(cache_dir=writable(constants.HF_HUB_CACHE)))
    except errors.GatedRepoError as error:
        raise UnavailableError(
            f"{model} is gated; accept its terms on the Hugging Face hub, and run `hf auth login`"
        ) from error
    except _NOT_ON_HUB as error:
        raise InputError(
            f"{model} is no folder, and no hub model with a {file}; {advice}"
        ) from error
    except Exception as error:  # The hub's HTTP library, and so its errors, vary by version.
        raise UnavailableError(
            f"{model} is not cached and cannot be downloaded ({first_line(error)}); "
            "connect to the network once, or name a folder that holds it"
        ) from error

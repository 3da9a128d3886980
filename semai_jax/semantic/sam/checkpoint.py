"""Loads a transformers checkpoint of SAM, by hub name or from a folder."""

import json
import logging
import re
from typing import Any

import jax
import jax.numpy as jnp
import safetensors
from flax import traverse_util
from jax.typing import DTypeLike
lazy from transformers import SamConfig

from semai_jax import hub
from semai_jax.errors import InputError
from semai_jax.semantic.sam.model import Sam

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_ADVICE = "name a SAM saved by transformers, such as facebook/sam-vit-base"
# Positions and learned tokens are not the operands of large products, so they stay in float32.
_TABLES = re.compile("_pos|tokens?_weight|prompt_encoder")


def load_sam(model: str, dtype: DTypeLike = jnp.float32) -> tuple[Sam, dict[str, Any]]:
    """Returns the module and its variables. Its matrix products will run in `dtype`."""
    sam = Sam(_read_config(model))
    params = {}
    try:
        with safetensors.safe_open(hub.fetch(model, _WEIGHTS, _ADVICE), "np") as tensors:
            # A parameter's path here is its name there, with underscores for dots.
            stored = {name.replace(".", "_"): name for name in tensors.keys()}  # noqa: SIM118
            for path, shape in _shapes(sam).items():
                name = "_".join(path)
                values = tensors.get_tensor(stored[name]) if name in stored else None
                if values is None or values.shape != shape:
                    raise InputError(f"{model} has no {name} that fits its {_CONFIG}; {_ADVICE}")
                matrix = values.ndim > 1 and not _TABLES.search(name)
                params[path] = values.astype(dtype if matrix else jnp.float32, copy=False)
    except safetensors.SafetensorError as error:
        raise InputError(f"the {_WEIGHTS} of {model} is damaged; download it again") from error
    return sam, {"params": jax.device_put(traverse_util.unflatten_dict(params))}


def _shapes(sam: Sam) -> dict[tuple[str, ...], tuple[int, ...]]:
    patch = sam.config.vision_config.patch_size

    def init() -> Any:
        prompt = jnp.zeros((1, 2)), jnp.zeros(1, int)
        return sam.init(jax.random.key(0), jnp.zeros((patch, patch, 3)), *prompt)["params"]

    params = traverse_util.flatten_dict(jax.eval_shape(init))
    return {path: like.shape for path, like in params.items()}


def _read_config(model: str) -> Any:
    path = hub.fetch(model, _CONFIG, _ADVICE)
    try:
        fields = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"the {_CONFIG} of {model} is damaged; download it again") from error
    kind = fields.get("model_type") if isinstance(fields, dict) else None
    if kind != "sam":
        raise InputError(f"{model} is not SAM (its model type is {kind}); {_ADVICE}")
    # transformers takes seconds to import, and warns that torch is missing, which we do not need.
    logging.getLogger("transformers").addFilter(lambda record: "PyTorch" not in str(record.msg))
    return SamConfig.from_dict(fields)

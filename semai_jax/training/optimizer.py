"""The optimiser that every model shares."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jax import Array

from semai_jax.training.config import TrainSettings
from semai_jax.training.task import LEARNING_RATE, Metrics, State, Tree, Variables


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Loss:
    value: Array
    metrics: Metrics = dataclasses.field(default_factory=dict)  # Others, to log beside it.
    updated: Variables = dataclasses.field(default_factory=dict)  # Such as batch_stats.


class Optimizer:
    """Adam; or Muon for the kernels of 2-D convolutions, with Adam for the rest.

    Under either, those kernels alone decay.
    """

    def __init__(
        self,
        train: TrainSettings,
        adam_betas: tuple[float, float] = (0.9, 0.999),
        muon_beta: float = 0.95,
        epsilon: float = 1e-8,
    ) -> None:
        self._schedule = _schedule(train)
        if train.optimizer == "adam":
            # With a mask, AdamW's state would not be that of the checkpoints already written.
            self._rule = optax.chain(
                optax.scale_by_adam(*adam_betas, epsilon),
                optax.stateless(lambda steps, params: _decayed(steps, params, train.weight_decay)),
                optax.scale_by_learning_rate(self._schedule),
            )
        else:
            self._rule = optax.contrib.muon(
                self._schedule,
                beta=muon_beta,
                adam_b1=adam_betas[0],
                adam_b2=adam_betas[1],
                eps=epsilon,
                weight_decay=train.weight_decay,
                consistent_rms=0.2,  # Steps the size of Adam's, so one learning rate serves both.
                muon_weight_dimension_numbers=_kernels,
            )

    def init(self, variables: Variables) -> State:
        return {"variables": variables, "optimizer": self._rule.init(variables["params"])}

    def descend(self, state: State, loss: Callable[[Variables], Loss]) -> tuple[State, Metrics]:
        """Takes one gradient step, from a state that `init` began."""
        variables = state["variables"]

        def of_params(params: Tree) -> tuple[Array, Loss]:
            result = loss(variables | {"params": params})
            return result.value, result

        gradients, result = jax.grad(of_params, has_aux=True)(variables["params"])
        updates, moments = self._rule.update(gradients, state["optimizer"], variables["params"])
        params = optax.apply_updates(variables["params"], updates)
        changed = {"variables": variables | result.updated | {"params": params}}
        (_, taken), *_ = optax.tree_utils.tree_get_all_with_path(state["optimizer"], "count")
        rate = jnp.asarray(self._schedule(taken))
        metrics = {"loss": result.value, **result.metrics, LEARNING_RATE: rate}
        return state | changed | {"optimizer": moments}, metrics


def _schedule(train: TrainSettings) -> optax.Schedule:
    """The learning rate at each step."""
    if train.schedule == "step":
        drop = {round(0.8 * train.steps): train.final_learning_rate / train.learning_rate}
        return optax.piecewise_constant_schedule(train.learning_rate, drop)
    return optax.warmup_cosine_decay_schedule(
        init_value=train.learning_rate / 10,
        peak_value=train.learning_rate,
        warmup_steps=train.steps // 50,
        decay_steps=train.steps,
        end_value=train.final_learning_rate,
    )


def _kernels(params: Tree) -> Tree:
    """How to see each 2-D convolution's kernel as a matrix, and None for any other weights."""
    matrix = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
    return jax.tree.map_with_path(
        lambda path, array: matrix if path[-1].key == "kernel" and array.ndim == 4 else None, params
    )


def _decayed(steps: Tree, params: Tree, decay: float) -> Tree:
    def add_decay(step: Array, weights: Array, is_kernel: object) -> Array:
        return step + decay * weights if is_kernel else step

    return jax.tree.map(add_decay, steps, params, _kernels(params))

"""What the loop needs from a model."""

from collections.abc import Mapping
from typing import Any, Protocol

from jax import Array

from semai_jax.images.io import Pixels

Tree = Any  # Nested containers of arrays.
Variables = dict[str, Tree]  # Flax collections: "params", "batch_stats".
State = dict[str, Tree]  # "variables", which is all that inference needs, and any other entries.
Metrics = dict[str, Array]  # Scalars.

LEARNING_RATE = "learning_rate"  # The metric that is logged as it last was, and not as a mean.


class Task(Protocol):
    """One trainable thing, with its data."""

    fingerprint: str  # Of the data. A run resumes only on the same.

    def init(self, key: Array) -> State:
        """A fresh state. Pure: the loop jits it."""

    def batch(self, step: int, rows: slice) -> Tree:
        """This host's rows of a step's batch, in NumPy. The same arguments give the same data."""

    def step(self, state: State, batch: Tree, key: Array) -> tuple[State, Metrics]:
        """One update, whose metrics include "loss". Pure: the loop jits and shards it."""

    def pictures(self, variables: Variables) -> Mapping[str, Pixels]:
        """RGB pictures for TensorBoard, logged at each checkpoint."""

    def evaluate(self, variables: Variables) -> Any:
        """Scores the test data, with `hosts.spread`. The result is a dataclass with a `str`.

        It is also called as the run goes, and its fractional numbers are logged for TensorBoard.
        """

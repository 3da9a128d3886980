"""Store photographs and files in DNA, and train the models that do it.

Each public name is imported on first use, so that a command pays only for the libraries that it
needs.
"""

lazy from semai_jax import origami
lazy from semai_jax.archive.check import check
lazy from semai_jax.archive.inspect import inspect
lazy from semai_jax.archive.plan import plan
lazy from semai_jax.archive.retrieve import retrieve
lazy from semai_jax.archive.simulate import simulate
lazy from semai_jax.archive.store import store
lazy from semai_jax.codecs.paper.parts import Parts
lazy from semai_jax.errors import InputError, UsageError
lazy from semai_jax.experiments.evaluation import evaluate
lazy from semai_jax.experiments.paper.reproduction import reproduce
lazy from semai_jax.experiments.runs import restore, train_and_evaluate
lazy from semai_jax.pool.read_tools import cluster, consensus
lazy from semai_jax.semantic.extraction import extract

__all__ = [
    "InputError",
    "Parts",
    "UsageError",
    "check",
    "cluster",
    "consensus",
    "evaluate",
    "extract",
    "inspect",
    "origami",
    "plan",
    "reproduce",
    "restore",
    "retrieve",
    "simulate",
    "store",
    "train_and_evaluate",
]

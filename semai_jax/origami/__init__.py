"""Labelled micrographs of DNA origami: composing, generating, scoring and reading them."""

lazy from semai_jax.origami.composer import compose
lazy from semai_jax.origami.counting import read
lazy from semai_jax.origami.generation import generate
lazy from semai_jax.origami.messages.retrieve import retrieve
lazy from semai_jax.origami.messages.store import store
lazy from semai_jax.origami.scores import score

__all__ = ["compose", "generate", "read", "retrieve", "score", "store"]

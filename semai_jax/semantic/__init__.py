"""A picture's subject: SAM's segments, and the attention network that chooses among them."""

lazy from semai_jax.semantic.finder import SubjectFinder
lazy from semai_jax.semantic.masks import read_mask, semantic_picture

__all__ = ["SubjectFinder", "read_mask", "semantic_picture"]

"""The direct codec, whose strands are the oligos. docs/direct.md describes it."""

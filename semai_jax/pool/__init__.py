"""Bytes to oligos, and sequencing reads back to bytes."""

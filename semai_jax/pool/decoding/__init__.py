"""Reads to entries, and what the reads showed."""

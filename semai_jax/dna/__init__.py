"""Bases, the channel, multi-reads screening, consensus and constraints."""

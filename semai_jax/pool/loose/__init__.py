"""Loose strands: oligos with an address, but with no check and no erasure code.

Their owner takes whatever the reads give. docs/direct-format.md is the specification.
"""

"""Entries to oligos, and the files that a vendor takes."""

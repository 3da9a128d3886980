"""Sequencing runs that never took place."""

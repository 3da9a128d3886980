"""Layers that several models share.

Each computes what the Flax layer named in its docstring does, with the same parameters. A CPU gets
the arrangement that it runs fastest, and an accelerator gets XLA's own convolution.
"""

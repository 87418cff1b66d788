"""Tensors in, tensors out: the mathematics of the update."""

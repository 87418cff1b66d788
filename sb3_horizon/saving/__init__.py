"""Saved models, buffers and checkpoints: their format, and resuming from them."""

"""Replay in layers: a sum tree, priorities over slots, a store of frames, and the buffer that joins them."""

"""Checks and times the CUDA back end on a GPU that may be there only briefly. See docs/devices/cuda.md."""

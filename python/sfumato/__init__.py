"""Stable Diffusion, compiled for this machine."""

"""Arithmetic on latents."""

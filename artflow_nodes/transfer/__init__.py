"""Arithmetic on latents."""

from .moments import Moments

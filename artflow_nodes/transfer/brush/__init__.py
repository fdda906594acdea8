"""Painting with the painting's own strokes. Start with `method`, or with docs/architecture.md."""

from .method import METHOD

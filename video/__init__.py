"""Clips: reading, steadying and writing them."""

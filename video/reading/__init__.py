"""Clips, animations and picture sequences, as timed frames."""

"""Measurements beside peers. docs/speed.md and weights/README.md give the commands."""

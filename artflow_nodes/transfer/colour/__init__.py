"""A photoreal look, which moves only colour and tone. Start with `method`."""

from .method import METHOD

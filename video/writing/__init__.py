"""From styled frames to a finished file, with its other tracks."""

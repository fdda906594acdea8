"""What a stream needs to know about a clip: its motion, cuts, fades and bars."""

"""Brightness and two axes of hue, in which distances are roughly what the eye sees."""

import torch

# Luma, red less luma, and blue less luma. The eye makes more of a change of hue than sRGB's numbers do.
_LUMA = torch.tensor([0.299, 0.587, 0.114], dtype=torch.float64)
_RED, _, _BLUE = torch.eye(3, dtype=torch.float64)
# Rows of sRGB colours times the first are rows of (Y, U, V), and the second leads back.
TO_YUV = torch.stack([_LUMA, 0.7 * (_BLUE - _LUMA), 0.9 * (_RED - _LUMA)], 1)
TO_RGB = TO_YUV.inverse()

"""The methods, and the moments that they share. A method's `fit` studies a scene, and the fit's `apply` paints it."""

from .affine import AffineMap, Target
from .latent import LatentStyle, evenly
from .method import Fit, Memory, Method, Past, method_named
from .moments import Moments
from .scene import WORKING_AREA, Scene, ramp

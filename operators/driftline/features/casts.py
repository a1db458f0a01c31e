"""Integer casts for kernels, typed as the plain integers that they behave like there."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

# Given a literal such as 0, numba compiles a function a second time, for that value.
signed = cast(Callable[[Any], int], np.int64)

# Numba tests every signed index for being negative, and signed overflow is undefined.
unsigned = cast(Callable[[Any], int], np.uint64)

"""Array types, and the one quantile that every interval uses."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

Z_95 = 1.959963984540054

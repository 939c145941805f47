"""Short names for the types of NumPy arrays."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Places = Ints  # that index another array
type Indices = NDArray[np.uint32]  # the same for the compiled model, which is quicker with no sign
type Mask = NDArray[np.bool_]

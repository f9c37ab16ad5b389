from functools import partial

import scipy.special

softmax = partial(scipy.special.softmax, axis=1)

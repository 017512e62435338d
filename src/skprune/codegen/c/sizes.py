"""What each piece of a header compiles to at ``-Os``, on the target where the whole is largest.

``python -m benchmarks.export_flash --fit`` finds these by linear programming. A piece that is not
listed is paid for by those that it comes with.
"""

CODE_BYTES = {
    "bin": 84,
    "binned cells": 43,
    "category": 103,
    "cells": 90,
    "combine": 433,
    "complement step": 261,
    "exp": 509,
    "highest": 307,
    "interpolate": 942,
    "label of outputs": 82,
    "log": 548,
    "logistic": 385,
    "logistic step": 90,
    "mix": 82,
    "read 1": 32,
    "read 2": 195,
    "read 4": 253,
    "score": 9,
    "sets": 4,
    "shared word": 15,
    "slopes": 358,
    "softmax": 274,
    "softmax step": 8,
    "text cells": 156,
    "vector leaves": 5,
    "vote step": 255,
    "votes": 122,
}
#: For a step that was never measured.
A_STEP = 300

"""Everything under the long profile; otherwise a sample that is the same each time."""

import os
import random

IS_EXHAUSTIVE = os.environ.get("HYPOTHESIS_PROFILE") == "long"


def sample(cases, size):
    cases = list(cases)
    return cases if IS_EXHAUSTIVE else random.Random(0).sample(cases, min(size, len(cases)))

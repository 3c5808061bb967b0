"""Times and time-ordered ids, as records hold them."""

import os
import time


def timestamp() -> str:
    """Now, in UTC, to the millisecond."""
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{milliseconds:03}Z"


def new_id() -> str:
    """Sorts by time: `20270102-053740-123a9f3`."""
    digits = "".join(filter(str.isdigit, timestamp()))
    return f"{digits[:8]}-{digits[8:14]}-{digits[14:]}{os.urandom(2).hex()}"

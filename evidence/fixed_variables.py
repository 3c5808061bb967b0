"""The variables of the execution contract, apart from its record so that they can be had without msgspec."""

FIXED_VARIABLES = {
    # The same behaviour as LC_ALL=C.UTF-8, but each program loads one locale file as it starts, not twelve.
    "LANG": "C",
    "LC_CTYPE": "C.UTF-8",
    "MPLBACKEND": "Agg",
    "PYTHONHASHSEED": "0",
    "TZ": "UTC",
}
THREAD_VARIABLES = ["MKL_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"]

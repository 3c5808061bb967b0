"""What is decided before a node runs: its inputs, its key, and whether the cache may answer."""

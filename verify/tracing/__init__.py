"""From a file's bytes to the run and node that made them, and to whether they are still current."""

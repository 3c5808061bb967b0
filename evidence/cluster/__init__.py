"""Doing jobs on a SLURM cluster: workers that SLURM starts take them from a folder that all nodes share."""

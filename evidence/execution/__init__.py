"""Doing one node's work, and the executors that decide where. Runs, replays and audits share all of it."""

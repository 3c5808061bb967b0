"""Asks another process for a pipeline's plan, and holds what both sides of that exchange need."""

"""The methods paragraph and the availability statement that a run's evidence supports."""

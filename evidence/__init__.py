"""Makes evidence."""

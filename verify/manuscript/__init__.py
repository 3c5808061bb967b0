"""Finding the figures and tables that a manuscript includes, and checking them against the evidence."""

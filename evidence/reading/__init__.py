"""Reading a run, wherever it is kept, and deciding whether it is whole."""

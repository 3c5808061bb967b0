"""The store on disk: objects, executions, cache entries and runs."""

"""The processes that load users' code, and the records that they send back."""

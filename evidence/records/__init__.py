"""The typed records that evidence is made of, and the pure functions that encode and hash them."""

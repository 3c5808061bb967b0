"""Sample sheets, read as people save them."""

"""Reading bundles, which are a stranger's bytes: containers, the bag inside them, and its signature."""

"""`make bench`: this product beside its peers, on generated inputs, with every result checked."""

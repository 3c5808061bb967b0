"""What a step is: the code and data that it reaches, as digests."""

"""What each built-in rule ignores. A rule raises ValueError for a file that it cannot parse."""

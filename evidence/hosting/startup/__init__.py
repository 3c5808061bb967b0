"""What a step's own interpreters load as they start; see `execution.listening`."""

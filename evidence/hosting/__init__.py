"""What runs inside the processes that load users' code. Nothing else imports this."""

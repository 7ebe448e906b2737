"""The command line and the service. Neither has a Python interface of its own."""

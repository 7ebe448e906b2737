"""Closing the loop on a user's own device: a kit that times candidates, and the file that it sends back."""

"""Scoring the simulator against times measured on devices, and fitting its constants to them."""

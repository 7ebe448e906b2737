"""What several op types share. An op type imports from here, and never from another op type."""

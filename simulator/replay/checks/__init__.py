"""The hardware's rules for each operation, and checks of a whole run for unwritten data and races."""

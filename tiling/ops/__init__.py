"""The op types that ship with Tilewright. A folder with an `op` module registers its own."""

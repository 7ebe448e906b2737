"""Tilings, problems, workloads, search and banks."""

"""Moving entries into and out of the registry: CANN banks, results.json and plain JSON."""

"""Tuning results as files to pass on: a web page and a spreadsheet."""

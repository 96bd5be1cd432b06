"""Trials as tables, and tables as results."""

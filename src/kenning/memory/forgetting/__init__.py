"""Deleting and redacting for good, with all that was made from it."""

"""Handing a session's work on: its card, and the file in which a card travels with the uncommitted changes."""

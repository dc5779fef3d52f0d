"""Kenning's own routes, for its command and its hosts."""

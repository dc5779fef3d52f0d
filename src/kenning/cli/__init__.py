"""The `kenning` command."""

"""Agents' own logs: importing them, following them, and reading them for hooks."""

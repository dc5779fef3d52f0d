"""Delivery receipts: what the disk, git and recorded commands show of a piece of work. Nothing here reads the store."""

"""The journal: what was done in a period, across hosts, with the user's notes."""

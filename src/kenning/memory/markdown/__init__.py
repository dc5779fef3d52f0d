"""The user's own Markdown: pinned notes, and the vault of cards."""

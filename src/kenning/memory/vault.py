"""The memories as Markdown cards in a folder of the user's."""

from kenning.memory.user import Memory


class Vault:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def start(self) -> None:
        """With the server."""

    def close(self) -> None:
        """With the server."""

    def sync(self) -> None:
        """Bring the cards and the memories into step now. Does nothing if there is no vault."""

"""`kenning hook`. A host waits for it before each prompt, so on its usual path it imports only the standard library."""

HOSTS = ("claude-code", "codex")

"""Other agents' skills and MCP servers, lent to DSH."""

"""The use cases. HTTP routes, tools and commands are adapters over these."""

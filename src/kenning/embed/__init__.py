"""Text to vectors: the built-in model, or an endpoint."""

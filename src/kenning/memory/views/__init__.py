"""What a person is shown of their memory. Nothing here writes."""

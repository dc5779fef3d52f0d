"""What the readers of all hosts share."""

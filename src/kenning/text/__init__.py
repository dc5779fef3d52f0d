"""Plain functions over text: measuring, splitting, redacting, parsing."""

"""OpenViking's protocol. Its field names and envelopes appear here and nowhere below."""

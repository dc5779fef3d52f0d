"""DeepSeek Harness: its log format, its bundle, and how the bundle is installed."""

"""The index and the ranking. All of it is derived from the store, and disposable."""

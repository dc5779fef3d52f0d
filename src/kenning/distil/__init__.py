"""Distillation: a language model proposes memories from a commit, and the server checks and stores them."""

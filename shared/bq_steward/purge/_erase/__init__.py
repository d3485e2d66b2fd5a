"""Carrying a plan out: approval, shards, recounts and the sweep."""

"""Batch and online clustering of note vectors."""

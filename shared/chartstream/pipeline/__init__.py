"""Builds components from a configuration and runs them on batches of documents."""

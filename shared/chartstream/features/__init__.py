"""Feature extraction: from tokens to bags of hashed terms, and from bags to one dense vector."""

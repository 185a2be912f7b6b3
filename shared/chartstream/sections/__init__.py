"""Section detection: heading matching and nesting."""

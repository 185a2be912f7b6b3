"""Lexicons, and linking of entities to concept codes."""

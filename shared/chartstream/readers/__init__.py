"""Parsers that convert files and messages of every input format to notes."""

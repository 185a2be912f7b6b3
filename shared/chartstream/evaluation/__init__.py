"""Span-level evaluation of predicted entities against gold annotations."""

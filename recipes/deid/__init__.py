"""Builds the de-identifier's lexicons and models."""

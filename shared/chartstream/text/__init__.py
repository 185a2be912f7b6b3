"""Tokens, sentences and phrase matching, shared by training and serving."""

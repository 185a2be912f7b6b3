"""Recovers the layout of a note from the forms in which EHRs export text."""

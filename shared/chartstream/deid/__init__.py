"""De-identification: finds identifiers in text, and removes them from notes and results."""

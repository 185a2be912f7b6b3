"""Active learning: selection of the notes to annotate next."""

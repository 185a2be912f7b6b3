"""The tagger service: recognizes entities and classifies their assertions."""

"""Annotation schemas, annotation file formats, inter-annotator agreement and concept yield."""

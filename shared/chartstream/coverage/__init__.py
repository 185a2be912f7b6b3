"""Coverage: the similarity of a note to the annotated notes that a bundle was trained on."""

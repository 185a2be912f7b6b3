"""Readers and writers for annotation formats, one module per format. `registry` lists them."""

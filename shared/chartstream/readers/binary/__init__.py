"""Parsers of PDF, Word and Excel files. They run only in the subprocess of `chartstream.readers.sandbox`."""

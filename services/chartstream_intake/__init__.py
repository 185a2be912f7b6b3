"""The intake service, which parses raw feed messages into notes."""

"""A bundle is a directory that holds everything learned."""

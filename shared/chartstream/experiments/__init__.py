"""Replications of the implemented papers' experiments, and evaluations of our own methods."""

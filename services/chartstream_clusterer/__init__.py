"""The clusterer service: assigns each note to a cluster and scores its coverage."""

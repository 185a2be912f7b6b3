"""The featurizer service: a Faust app that detects sections and computes feature vectors."""

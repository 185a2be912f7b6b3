"""Word vectors and Brown clusters, trained on unlabelled text (Casillas et al. 2019)."""

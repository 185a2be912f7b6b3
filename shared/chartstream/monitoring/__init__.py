"""Stream monitoring: coverage statistics, drift detection, concept yield and the annotation queue."""

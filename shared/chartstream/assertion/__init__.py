"""Rule-based assertion classification: negation, experiencer, temporality and acuity."""

"""The monitor service: online clustering, coverage reporting and drift detection."""

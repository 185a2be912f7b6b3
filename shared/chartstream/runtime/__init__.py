"""Settings, logging, HTTP listeners and metrics for the services."""

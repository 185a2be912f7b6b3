"""Kafka integration: topics, clients, and the stream processor that the services share."""

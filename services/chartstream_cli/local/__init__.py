"""The local stack of `chartstream up`: Apache Kafka, and one process per service."""

# The files under /run/secrets/chartstream come from the Secret `chartstream`, which you create.
apiVersion: v1
kind: ConfigMap
metadata: {name: chartstream}
data:
  CHARTSTREAM_BROKER: kafka.kafka.svc:9093
  CHARTSTREAM_KAFKA_CA_FILE: /run/secrets/chartstream/kafka-ca.pem
  CHARTSTREAM_KAFKA_USERNAME: chartstream
  CHARTSTREAM_KAFKA_PASSWORD_FILE: /run/secrets/chartstream/kafka-password
  CHARTSTREAM_PARTITIONS: "6"
  CHARTSTREAM_HOST: 0.0.0.0
  CHARTSTREAM_PORT: "8470"
  CHARTSTREAM_TOKEN_FILE: /run/secrets/chartstream/token
---
# Promoted bundles, which every pod reads. One trained at your site is patient data.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: chartstream-bundles}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 2Gi}

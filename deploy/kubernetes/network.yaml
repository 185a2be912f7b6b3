apiVersion: v1
kind: Service
metadata: {name: chartstream-page}
spec:
  selector: {app.kubernetes.io/name: chartstream, app.kubernetes.io/component: monitor}
  ports: [{name: http, port: 8470, targetPort: status}]
---
apiVersion: v1
kind: Service
metadata: {name: chartstream-intake}
spec:
  selector: {app.kubernetes.io/name: chartstream, app.kubernetes.io/component: intake}
  ports: [{name: http, port: 8471}]
---
# Its name resolves to every pod, ready or not, for Prometheus to scrape.
apiVersion: v1
kind: Service
metadata: {name: chartstream-metrics}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: chartstream}
  ports: [{name: metrics, port: 8470, targetPort: status}]

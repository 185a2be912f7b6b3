# A worker for every 2,000 records of lag, up to one a partition. The cluster must serve the monitor's
# chartstream_service_lag_records as an external metric: see docs/deployment.md.
apiVersion: v1
kind: List
items:
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: chartstream-intake}
    spec:
      <<: &limits
        minReplicas: 1
        maxReplicas: 6
        # Each change rebalances the group, so workers leave slowly.
        behavior:
          scaleDown: {stabilizationWindowSeconds: 600}
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: chartstream-intake}
      metrics:
        - type: External
          external:
            metric: {name: chartstream_service_lag_records, selector: {matchLabels: {service: intake}}}
            target: &lag-a-worker {type: AverageValue, averageValue: "2000"}

  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: chartstream-featurizer}
    spec:
      <<: *limits
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: chartstream-featurizer}
      metrics:
        - type: External
          external:
            metric: {name: chartstream_service_lag_records, selector: {matchLabels: {service: featurizer}}}
            target: *lag-a-worker

  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: chartstream-clusterer}
    spec:
      <<: *limits
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: chartstream-clusterer}
      metrics:
        - type: External
          external:
            metric: {name: chartstream_service_lag_records, selector: {matchLabels: {service: clusterer}}}
            target: *lag-a-worker

  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: chartstream-tagger}
    spec:
      <<: *limits
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: chartstream-tagger}
      metrics:
        - type: External
          external:
            metric: {name: chartstream_service_lag_records, selector: {matchLabels: {service: tagger}}}
            target: *lag-a-worker

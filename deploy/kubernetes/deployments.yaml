# One list, so that the first Deployment can name the parts that all five share.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: chartstream-intake}
    spec:
      selector:
        matchLabels: &intake {app.kubernetes.io/name: chartstream, app.kubernetes.io/component: intake}
      template:
        metadata: {labels: *intake}
        spec:
          <<: &pod
            automountServiceAccountToken: false
            # Kubernetes would otherwise set CHARTSTREAM_* variables of its own, one set for each Service.
            enableServiceLinks: false
            securityContext:
              runAsNonRoot: true
              runAsUser: 10001
              fsGroup: 10001
              seccompProfile: {type: RuntimeDefault}
            volumes:
              - {name: bundles, persistentVolumeClaim: {claimName: chartstream-bundles}}
              - {name: secrets, secret: {secretName: chartstream}}
              - {name: cache, emptyDir: {sizeLimit: 256Mi}}
              - {name: scratch, emptyDir: {sizeLimit: 1Gi}}
            # Numba needs a cache that it can write to, and an empty one would hide the image's compiled loops.
            initContainers:
              - name: copy-compiled-loops
                image: chartstream:0.1.0
                command: [cp, -R, /var/cache/chartstream/., /cache]
                volumeMounts: [{name: cache, mountPath: /cache}]
                resources:
                  requests: {cpu: 100m, memory: 32Mi}
                  limits: {memory: 128Mi}
                securityContext: &confined
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
                  capabilities: {drop: [ALL]}
          containers:
            - <<: &container
                name: chartstream
                image: chartstream:0.1.0
                envFrom: [{configMapRef: {name: chartstream}}]
                ports: [{name: status, containerPort: 8470}]
                securityContext: *confined
                startupProbe:
                  httpGet: {path: /healthz, port: status}
                  periodSeconds: 5
                  failureThreshold: 60
                livenessProbe:
                  httpGet: {path: /healthz, port: status}
                  timeoutSeconds: 10
                  failureThreshold: 6
              args: [serve, intake]
              env: [{name: CHARTSTREAM_HTTP_PORT, value: "8471"}]
              # Not /readyz: a pod can take notes over HTTP while its group rebalances.
              readinessProbe: &answers
                httpGet: {path: /healthz, port: status}
                timeoutSeconds: 5
              resources: &light
                requests: {cpu: 250m, memory: 512Mi}
                limits: {memory: 1Gi}
              volumeMounts: &worker-mounts
                - {name: bundles, mountPath: /var/lib/chartstream/bundles, readOnly: true}
                - &secrets {name: secrets, mountPath: /run/secrets/chartstream, readOnly: true}
                - &cache {name: cache, mountPath: /var/cache/chartstream}
                - &scratch {name: scratch, mountPath: /tmp}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: chartstream-featurizer}
    spec:
      # A pod beyond the number of partitions holds none and may never be ready, so a rollout adds no extra one.
      strategy: &one-at-a-time
        rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
      selector:
        matchLabels: &featurizer {app.kubernetes.io/name: chartstream, app.kubernetes.io/component: featurizer}
      template:
        metadata: {labels: *featurizer}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [serve, featurizer]
              readinessProbe: &holds-partitions
                httpGet: {path: /readyz, port: status}
                timeoutSeconds: 5
              resources: *light
              volumeMounts: *worker-mounts

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: chartstream-clusterer}
    spec:
      strategy: *one-at-a-time
      selector:
        matchLabels: &clusterer {app.kubernetes.io/name: chartstream, app.kubernetes.io/component: clusterer}
      template:
        metadata: {labels: *clusterer}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [serve, clusterer]
              readinessProbe: *holds-partitions
              resources: *light
              volumeMounts: *worker-mounts

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: chartstream-tagger}
    spec:
      strategy: *one-at-a-time
      selector:
        matchLabels: &tagger {app.kubernetes.io/name: chartstream, app.kubernetes.io/component: tagger}
      template:
        metadata: {labels: *tagger}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [serve, tagger]
              readinessProbe: *holds-partitions
              resources:
                requests: {cpu: "1", memory: 512Mi}
                limits: {memory: 1Gi}
              volumeMounts: *worker-mounts

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: chartstream-monitor}
    spec:
      # Two monitors would fence each other in turn, so the old one stops before the new one starts.
      replicas: 1
      strategy: {type: Recreate}
      selector:
        matchLabels: &monitor {app.kubernetes.io/name: chartstream, app.kubernetes.io/component: monitor}
      template:
        metadata: {labels: *monitor}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [serve, monitor]
              # Its /readyz speaks for the whole pipeline, and the page is wanted most when that is not ready.
              readinessProbe: *answers
              # With room for `chartstream promote`, which runs here since only this pod can write bundles.
              resources:
                requests: {cpu: 500m, memory: 512Mi}
                limits: {memory: 2Gi}
              volumeMounts: [{name: bundles, mountPath: /var/lib/chartstream/bundles}, *secrets, *cache, *scratch]

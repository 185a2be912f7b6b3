apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: chartstream
resources: [namespace.yaml, settings.yaml, deployments.yaml, scaling.yaml, network.yaml]
images:
  # Set newName to where you pushed the image.
  - {name: chartstream, newName: chartstream, newTag: 0.1.0}

# For compose.yaml. Each service's name resolves to all its workers, so scaling needs no change here.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: chartstream
    authorization:
      credentials_file: /run/secrets/token
    dns_sd_configs:
      - names: [intake, featurizer, clusterer, tagger, monitor]
        type: A
        port: 8470

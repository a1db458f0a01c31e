global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [recording.yml, alerts.yml]

scrape_configs:
  - job_name: driftline
    # The service's name has one address a replica. A static target would reach another each time.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9108
        refresh_interval: 5s

global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [recording.yml, alerts.yml]

scrape_configs:
  - job_name: driftline
    # A service's name has one address a replica. A static target would reach another each time.
    dns_sd_configs:
      - names: [worker, serve]
        type: A
        port: 9108
        refresh_interval: 5s
    # Servers are a job of their own, so that nothing takes them for workers.
    relabel_configs:
      - source_labels: [__meta_dns_name]
        regex: serve\.?
        target_label: job
        replacement: driftline-serve

global:
  # A sale can be over in seconds.
  scrape_interval: 1s
  evaluation_interval: 5s

rule_files: [/etc/prometheus/alerts.yml]

scrape_configs:
  - job_name: seckill
    # An admin token that may read. An instance's --admin-listen address would need none.
    authorization: {credentials_file: /etc/prometheus/admin-token}
    # Each instance counts its own requests, so these go round the balancer.
    static_configs:
      - targets: ["seckill-1:8080", "seckill-2:8080"]

  # It is down unless the profile `sink` runs.
  - job_name: seckill-sink
    static_configs:
      - targets: ["sink:8080"]

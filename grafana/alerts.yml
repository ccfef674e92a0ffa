# Prometheus alert rules. A sale lasts minutes, so they wait seconds: just past a normal failover.
groups:
  - name: seckill
    rules:
      - alert: SeckillInstanceDown
        expr: up{job="seckill"} == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: Instance {{ $labels.instance }} does not answer.

      - alert: SeckillRedisUnreachable
        expr: min by (node) (seckill_redis_up) == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: Redis primary {{ $labels.node }} is out of reach, and no replica has taken over.

      - alert: SeckillNoHealthyReplica
        expr: min by (node) (seckill_redis_healthy_replicas and seckill_redis_up == 1) == 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: Redis primary {{ $labels.node }} has no healthy replica, so its orders would be lost with it.

      - alert: SeckillSegmentsUnreadable
        expr: max by (product) (seckill_unreadable_segments) > 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: Product {{ $labels.product }} has segments that are missing or out of reach. Run its audit.

      - alert: SeckillUnitsDoNotAddUp
        expr: sum by (product) (increase(seckill_balance_breaches_total[1m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A segment of product {{ $labels.product }} refuses changes, since its units do not add up. Run its audit.

      - alert: SeckillProductHalted
        expr: max(seckill_halted_products) > 0
        labels: {severity: critical}
        annotations:
          summary: Redis has lost some of a product for good. It sells nothing until it is restored.

      - alert: SeckillRedisForgot
        expr: sum(increase(seckill_healings_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Redis lost acknowledged writes, and the instances put them back. Find out why.

      - alert: SeckillPurchasesFailing
        expr: |
          sum by (product) (rate(seckill_purchases_total{outcome=~"busy|unavailable|outcome_unknown"}[15s]))
            / sum by (product) (rate(seckill_purchases_total[15s])) > 0.05
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: Over 5% of purchases of product {{ $labels.product }} are answered 503.

      - alert: SeckillPurchasesSlow
        expr: histogram_quantile(0.99, sum by (product, le) (rate(seckill_purchase_duration_seconds_bucket[15s]))) > 0.5
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: Over 1% of purchases of product {{ $labels.product }} take more than half a second.

      - alert: SeckillQueueFilling
        expr: max by (product) (seckill_queue_depth) > 1000
        for: 15s
        labels: {severity: warning}
        annotations:
          summary: A queue of product {{ $labels.product }} is over half way to answering busy.

      - alert: SeckillLineStandsStill
        expr: |
          max by (product) (seckill_line_has_work) == 1
            and sum by (product) (rate(seckill_line_served_total[15s])) == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: The line of product {{ $labels.product }} is not being served, though the next entry may fit the free stock.

      - alert: SeckillSinkDown
        expr: up{job="seckill-sink"} == 0 and max_over_time(up{job="seckill-sink"}[1d]) == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.instance }} does not answer.

      - alert: SeckillSinkFailing
        expr: sum by (sink) (increase(seckill_sink_failures_total[2m])) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.sink }} sink keeps failing. Its log says why.

      - alert: SeckillSinkBehind
        expr: max by (sink) (seckill_sink_lag) > 10000
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.sink }} sink is over 10,000 events behind.

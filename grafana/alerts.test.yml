# For `promtool test rules`. Beside each fault is a near miss, which must stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 5s
tests:
  - name: an instance that stays down fires, and a quick restart does not
    interval: 5s
    input_series:
      - {series: 'up{job="seckill", instance="a"}', values: 1 0x12}
      - {series: 'up{job="seckill", instance="b"}', values: 1x10 0 0 1}
      - {series: 'up{job="other", instance="c"}', values: 0x13}
    alert_rule_test:
      - alertname: SeckillInstanceDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: seckill, instance: a}
            exp_annotations: {summary: Instance a does not answer.}

  - name: a primary that one instance cannot reach fires, and a failover does not
    interval: 5s
    input_series:
      - {series: 'seckill_redis_up{node="lost", instance="a"}', values: 1 0x12}
      - {series: 'seckill_redis_up{node="lost", instance="b"}', values: 1x13}
      - {series: 'seckill_redis_up{node="failing-over", instance="a"}', values: 1x10 0 0 stale}
    alert_rule_test:
      - alertname: SeckillRedisUnreachable
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, node: lost}
            exp_annotations: {summary: "Redis primary lost is out of reach, and no replica has taken over."}

  - name: a primary without a replica fires, unless it is itself out of reach
    interval: 5s
    input_series:
      - {series: 'seckill_redis_up{node="alone"}', values: 1x12}
      - {series: 'seckill_redis_healthy_replicas{node="alone"}', values: 1 0x12}
      - {series: 'seckill_redis_up{node="paired"}', values: 1x12}
      - {series: 'seckill_redis_healthy_replicas{node="paired"}', values: 1x12}
      - {series: 'seckill_redis_up{node="lost"}', values: 0x12}
      - {series: 'seckill_redis_healthy_replicas{node="lost"}', values: 0x12}
    alert_rule_test:
      - alertname: SeckillNoHealthyReplica
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, node: alone}
            exp_annotations:
              summary: Redis primary alone has no healthy replica, so its orders would be lost with it.

  - name: an unreadable segment fires once, however many instances see it
    interval: 5s
    input_series:
      - {series: 'seckill_unreadable_segments{product="torn", instance="a"}', values: 0 2x12}
      - {series: 'seckill_unreadable_segments{product="torn", instance="b"}', values: 0 2x12}
      - {series: 'seckill_unreadable_segments{product="whole", instance="a"}', values: 0x12}
    alert_rule_test:
      - alertname: SeckillSegmentsUnreadable
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, product: torn}
            exp_annotations: {summary: Product torn has segments that are missing or out of reach. Run its audit.}

  - name: answers of 503 fire, and a crowd that is told sold out does not
    interval: 5s
    input_series:
      - {series: 'seckill_purchases_total{product="failing", outcome="created"}', values: 0+940x12}
      - {series: 'seckill_purchases_total{product="failing", outcome="busy"}', values: 0+20x12}
      - {series: 'seckill_purchases_total{product="failing", outcome="unavailable"}', values: 0+20x12}
      - {series: 'seckill_purchases_total{product="failing", outcome="outcome_unknown"}', values: 0+20x12}
      - {series: 'seckill_purchases_total{product="gone", outcome="sold_out"}', values: 0+960x12}
      - {series: 'seckill_purchases_total{product="gone", outcome="busy"}', values: 0+40x12}
    alert_rule_test:
      - alertname: SeckillPurchasesFailing
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, product: failing}
            exp_annotations: {summary: Over 5% of purchases of product failing are answered 503.}

  - name: two slow purchases in a hundred fire, and one in two hundred does not
    interval: 5s
    input_series:
      - {series: 'seckill_purchase_duration_seconds_bucket{product="slow", le="0.5"}', values: 0+196x12}
      - {series: 'seckill_purchase_duration_seconds_bucket{product="slow", le="1"}', values: 0+200x12}
      - {series: 'seckill_purchase_duration_seconds_bucket{product="slow", le="+Inf"}', values: 0+200x12}
      - {series: 'seckill_purchase_duration_seconds_bucket{product="quick", le="0.5"}', values: 0+199x12}
      - {series: 'seckill_purchase_duration_seconds_bucket{product="quick", le="1"}', values: 0+200x12}
      - {series: 'seckill_purchase_duration_seconds_bucket{product="quick", le="+Inf"}', values: 0+200x12}
    alert_rule_test:
      - alertname: SeckillPurchasesSlow
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, product: slow}
            exp_annotations: {summary: Over 1% of purchases of product slow take more than half a second.}

  - name: one long queue fires, and as many requests over two segments do not
    interval: 5s
    input_series:
      - {series: 'seckill_queue_depth{product="single", segment="0"}', values: 1200x12}
      - {series: 'seckill_queue_depth{product="split", segment="0"}', values: 600x12}
      - {series: 'seckill_queue_depth{product="split", segment="1"}', values: 600x12}
    alert_rule_test:
      - alertname: SeckillQueueFilling
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, product: single}
            exp_annotations: {summary: A queue of product single is over half way to answering busy.}

  - name: a new breach fires, and an old one does not
    interval: 5s
    input_series:
      - {series: 'seckill_balance_breaches_total{product="new"}', values: 0x20 1x4}
      - {series: 'seckill_balance_breaches_total{product="old"}', values: 0 1x24}
    alert_rule_test:
      - alertname: SeckillUnitsDoNotAddUp
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, product: new}
            exp_annotations: {summary: "A segment of product new refuses changes, since its units do not add up. Run its audit."}

  - name: a halt fires once, however many instances see it, and ends with the restore
    interval: 5s
    input_series:
      - {series: 'seckill_halted_products{instance="a"}', values: 0 1x5 0x5}
      - {series: 'seckill_halted_products{instance="b"}', values: 0 1x5 0x5}
    alert_rule_test:
      - alertname: SeckillProductHalted
        eval_time: 20s
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Redis has lost some of a product for good. It sells nothing until it is restored.
      - {alertname: SeckillProductHalted, eval_time: 1m, exp_alerts: []}

  - name: a healing fires, and one of long ago does not
    interval: 30s
    input_series:
      - {series: 'seckill_healings_total{instance="a"}', values: 0 0 1x20}
    alert_rule_test:
      - alertname: SeckillRedisForgot
        eval_time: 90s
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Redis lost acknowledged writes, and the instances put them back. Find out why.
      - {alertname: SeckillRedisForgot, eval_time: 10m, exp_alerts: []}

  - name: a line with work that nobody serves fires, and one that moves or has nothing to serve does not
    interval: 5s
    input_series:
      - {series: 'seckill_line_has_work{product="stuck"}', values: 1x12}
      - {series: 'seckill_line_served_total{product="stuck"}', values: 7x12}
      - {series: 'seckill_line_has_work{product="paced"}', values: 1x12}
      - {series: 'seckill_line_served_total{product="paced", instance="a"}', values: 0+5x12}
      - {series: 'seckill_line_served_total{product="paced", instance="b"}', values: 0x12}
      - {series: 'seckill_line_has_work{product="sold-out"}', values: 0x12}
      - {series: 'seckill_line_served_total{product="sold-out"}', values: 7x12}
    alert_rule_test:
      - alertname: SeckillLineStandsStill
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, product: stuck}
            exp_annotations:
              summary: The line of product stuck is not being served, though the next entry may fit the free stock.

  - name: a sink that is down, keeps failing or stays behind fires, and one that recovers or never ran does not
    interval: 30s
    input_series:
      - {series: 'up{job="seckill-sink", instance="gone"}', values: 1 0x10}
      - {series: 'up{job="seckill-sink", instance="unused"}', values: 0x11}
      - {series: 'seckill_sink_failures_total{sink="webhook"}', values: 0 1 1 2 2 3 3 4 4 5 5}
      - {series: 'seckill_sink_failures_total{sink="postgres"}', values: 0 9x10}
      - {series: 'seckill_sink_lag{sink="webhook"}', values: 50000x10}
      - {series: 'seckill_sink_lag{sink="postgres"}', values: 0x7 50000x3}
    alert_rule_test:
      - alertname: SeckillSinkDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: seckill-sink, instance: gone}
            exp_annotations: {summary: Sink gone does not answer.}
      - alertname: SeckillSinkFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, sink: webhook}
            exp_annotations: {summary: The webhook sink keeps failing. Its log says why.}
      - alertname: SeckillSinkBehind
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, sink: webhook}
            exp_annotations: {summary: "The webhook sink is over 10,000 events behind."}

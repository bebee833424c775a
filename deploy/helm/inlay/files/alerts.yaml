# Prometheus rules for workers that are scraped as the job `inlay`. The chart puts in its own job's name.
groups:
  - name: inlay
    rules:
      - alert: InlayNotConsuming
        expr: absent(inlay_consumer_lag{job="inlay"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No worker of {{ $labels.job }} holds a partition.
          description: >-
            Read a worker's log. A worker that exits names the cause and the fix. A worker that is not ready says
            what it is waiting for.

      - alert: InlayPartitionsUnowned
        expr: |
          max by (job) (inlay_input_partitions{job="inlay"})
            - count by (job) (count by (job, topic, partition) (inlay_consumer_lag{job="inlay"})) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} input partitions of {{ $labels.job }} have no worker."
          description: >-
            No metric of inlay shows their lag. Look for a worker that is not scraped, or another program in the
            group. Restarting any worker reassigns the partitions.

      - alert: InlayStalled
        expr: |
          sum by (job, instance) (inlay_consumer_lag{job="inlay"}) > 0
          and sum by (job, instance) (rate(inlay_records_total{job="inlay"}[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has records to read and finishes none."
          description: >-
            Its status page and its log say what it is waiting for, and why. The worker continues by itself once
            that is fixed, and a restart does not help.

      # A worker that stops at a record stops its successors too, so each starts again and again.
      - alert: InlayRestarting
        expr: changes(process_start_time_seconds{job="inlay"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."
          description: >-
            The last line of its previous log names the cause, such as a rejected record without
            kafka.dead_letter. If the log ends without an error, look for an out-of-memory kill.

      - alert: InlayFallingBehind
        expr: |
          sum by (job) (inlay_consumer_lag{job="inlay"})
            > 300 * (sum by (job) (rate(inlay_records_total{job="inlay"}[5m])) > 0)
          and sum by (job) (inlay_consumer_lag{job="inlay"})
            > sum by (job) (inlay_consumer_lag{job="inlay"} offset 10m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is over five minutes of work behind, and the lag is growing."
          description: >-
            If searches have become slow, relieve the search cluster with cache or preload. Otherwise raise
            elasticsearch.concurrency, or add workers up to the number of partitions.

      # A backlog that is being worked off gets younger, and a worker that finishes nothing has InlayStalled.
      - alert: InlayRecordsLate
        expr: |
          max by (job) (inlay_consumer_lag_seconds{job="inlay"}
            and on (job, instance) sum by (job, instance) (rate(inlay_records_total{job="inlay"}[5m])) > 0) > 900
          unless max by (job) (inlay_consumer_lag_seconds{job="inlay"})
            < max by (job) (inlay_consumer_lag_seconds{job="inlay"} offset 10m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A record of {{ $labels.job }} has waited for over 15 minutes, and the wait is not shrinking.
          description: >-
            The dashboard names the partition, and its worker's status page says what it waits for, such as a
            missing topic. If all partitions are late, see InlayFallingBehind.

      - alert: InlaySearchesFailing
        expr: |
          sum by (job, lookup) (rate(inlay_search_requests_total{job="inlay", result!="ok"}[5m]))
            / sum by (job, lookup) (rate(inlay_search_requests_total{job="inlay"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the searches for the lookup {{ $labels.lookup }} of {{ $labels.job }} fail.
          description: >-
            The workers' logs give the reason. If the search cluster replies with 429, lower
            elasticsearch.concurrency or set elasticsearch.max_lookups_per_second.

      # A worker calls the registry only for a new schema, so lasting failures mean that records wait.
      - alert: InlayRegistryFailing
        expr: sum by (job) (rate(inlay_registry_requests_total{job="inlay", result="error"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Records of {{ $labels.job }} are waiting for the Schema Registry.
          description: >-
            The workers' logs say whether it is down, refuses the credentials or is not the producers' registry.
            Workers that already know their schemas keep working, so do not restart them.

      - alert: InlayRejectingRecords
        expr: |
          sum by (job) (rate(inlay_records_total{job="inlay", route="dead_letter"}[5m]))
            / sum by (job) (rate(inlay_records_total{job="inlay"}[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the records of {{ $labels.job }} become dead letters.
          description: >-
            Run `inlay dead-letters` to see the reasons. Fix the producer or the configuration, and then run
            `inlay replay`.

      # A share that has always been high is the job's nature, so this compares with the hour before.
      - alert: InlayMissesRising
        expr: |
          sum by (job, lookup, outcome) (rate(inlay_lookups_total{job="inlay", outcome=~"miss|no_key"}[10m]))
            / ignoring (outcome) group_left sum by (job, lookup) (rate(inlay_lookups_total{job="inlay"}[10m]))
          - sum by (job, lookup, outcome) (rate(inlay_lookups_total{job="inlay", outcome=~"miss|no_key"}[1h] offset 30m))
            / ignoring (outcome) group_left sum by (job, lookup) (rate(inlay_lookups_total{job="inlay"}[1h] offset 30m))
          > 0.2
          and on (job, lookup) sum by (job, lookup) (increase(inlay_lookups_total{job="inlay"}[10m])) >= 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The share of {{ $labels.outcome }} in the lookup {{ $labels.lookup }} of {{ $labels.job }} rose by over 20 points.
          description: >-
            Run `inlay check --sample 1000`. For no_key, a producer has probably renamed a field. For miss, the
            index has probably lost documents, or the lookup keys have a new format.

      # Not increase(): a worker finds the gap as it starts, so the first sample is already above zero.
      - alert: InlayRecordsExpired
        expr: |
          inlay_offsets_expired_total{job="inlay"} > 0
          unless inlay_offsets_expired_total{job="inlay"} == inlay_offsets_expired_total{job="inlay"} offset 1h
        labels: {severity: critical}
        annotations:
          summary: Retention removed records before {{ $labels.job }} had read them.
          description: >-
            The log names the partition and offset. Send those records again from their source, and raise the
            input's retention.

      - alert: InlayPreloadStale
        expr: max by (job, lookup) (inlay_preload_age_seconds{job="inlay"}) > 3600
        labels: {severity: warning}
        annotations:
          summary: The preloaded index of the lookup {{ $labels.lookup }} of {{ $labels.job }} is over an hour old.
          description: >-
            The log says why the refresh fails. If the index has outgrown preload.max_size, raise that and the
            memory limit.

      - alert: InlayPreloadBypassed
        expr: >-
          sum by (job, lookup) (rate(inlay_preload_keys_total{job="inlay", result="asked"}[5m]))
          > sum by (job, lookup) (rate(inlay_preload_keys_total{job="inlay", result="answered"}[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The lookup {{ $labels.lookup }} of {{ $labels.job }} searches for most keys, although it has a preload.
          description: >-
            The results are still right. The log says whether the preloaded index is older than preload.max_age, has
            outgrown preload.max_size, or cannot match the lookup keys in memory.

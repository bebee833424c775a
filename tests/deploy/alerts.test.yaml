# For `promtool test rules`. Each check lists all the alerts that fire at that time.
rule_files: [../../deploy/helm/inlay/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: an idle worker is quiet
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0x60"}
      - {series: 'inlay_records_total{job="inlay", instance="a", route="output"}', values: "0x60"}
      - {series: 'inlay_search_requests_total{job="inlay", instance="a", result="ok"}', values: "0x60"}
      - {series: 'inlay_search_requests_total{job="inlay", instance="a", result="error"}', values: "0x60"}
      - {series: 'inlay_offsets_expired_total{job="inlay", instance="a"}', values: "0x60"}
    promql_expr_test:
      - {eval_time: 30m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}

  - name: the last worker goes
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0x10 stale"}
    promql_expr_test:
      - {eval_time: 15m, expr: *firing, exp_samples: []}
      - {eval_time: 25m, expr: *firing, exp_samples: [{labels: '{alertname="InlayNotConsuming"}', value: 1}]}

  - name: a partition moves, and later has no owner
    interval: 1m
    input_series:
      - {series: 'inlay_input_partitions{job="inlay", instance="a"}', values: "2x60"}
      - {series: 'inlay_consumer_lag{job="inlay", instance="a", topic="t", partition="0"}', values: "0x60"}
      - {series: 'inlay_consumer_lag{job="inlay", instance="a", topic="t", partition="1"}', values: "0x10 stale"}
      - {series: 'inlay_consumer_lag{job="inlay", instance="b", topic="t", partition="1"}', values: "_x13 0x20 stale"}
    promql_expr_test:
      - {eval_time: 30m, expr: *firing, exp_samples: []}
      - {eval_time: 50m, expr: *firing, exp_samples: [{labels: '{alertname="InlayPartitionsUnowned"}', value: 1}]}

  - name: a worker stops finishing records
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "10+1000x60"}
      - {series: 'inlay_consumer_lag_seconds{job="inlay", instance="a"}', values: "0x10 60+60x49"}
      - {series: 'inlay_records_total{job="inlay", instance="a", route="output"}', values: "0+600x10 6000x50"}
    promql_expr_test:
      - {eval_time: 12m, expr: *firing, exp_samples: []}
      - {eval_time: 45m, expr: *firing, exp_samples: [{labels: '{alertname="InlayStalled"}', value: 1}]}

  - name: a worker restarts once, and later again and again
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0x60"}
      - {series: 'process_start_time_seconds{job="inlay", instance="a"}', values: "1x10 2x30 3 4 5x20"}
    promql_expr_test:
      - {eval_time: 35m, expr: *firing, exp_samples: []}
      - {eval_time: 50m, expr: *firing, exp_samples: [{labels: '{alertname="InlayRestarting"}', value: 1}]}

  - name: lag grows, and then drains
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0+1000x40 40000-500x40"}
      - {series: 'inlay_records_total{job="inlay", instance="a", route="output"}', values: "0+600x81"}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - {eval_time: 40m, expr: *firing, exp_samples: [{labels: '{alertname="InlayFallingBehind"}', value: 1}]}
      - {eval_time: 60m, expr: *firing, exp_samples: []}

  - name: a small lag grows
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0+10x60"}
      - {series: 'inlay_records_total{job="inlay", instance="a", route="output"}', values: "0+600x60"}
    promql_expr_test:
      - {eval_time: 60m, expr: *firing, exp_samples: []}

  - name: one partition waits while the others go on, and then drains
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "5x80"}
      - {series: 'inlay_consumer_lag_seconds{job="inlay", instance="a", partition="0"}', values: "0x80"}
      - {series: 'inlay_consumer_lag_seconds{job="inlay", instance="a", partition="1"}', values: "0+60x40 2400-60x39"}
      - {series: 'inlay_records_total{job="inlay", instance="a", route="output"}', values: "0+600x81"}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - {eval_time: 30m, expr: *firing, exp_samples: [{labels: '{alertname="InlayRecordsLate"}', value: 1}]}
      - {eval_time: 55m, expr: *firing, exp_samples: []}

  - name: a few searches fail, and then many of one lookup, beside a busier one
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0x60"}
      - {series: 'inlay_search_requests_total{job="inlay", instance="a", lookup="busy", result="ok"}', values: "0+10000x60"}
      - {series: 'inlay_search_requests_total{job="inlay", instance="a", lookup="plane", result="ok"}', values: "0+100x60"}
      - {series: 'inlay_search_requests_total{job="inlay", instance="a", lookup="plane", result="partial"}', values: "0+5x30 200+50x29"}
    promql_expr_test:
      - {eval_time: 30m, expr: *firing, exp_samples: []}
      - {eval_time: 50m, expr: *firing, exp_samples: [{labels: '{alertname="InlaySearchesFailing"}', value: 1}]}

  - name: the registry fails once, and then for good
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0x60"}
      - {series: 'inlay_registry_requests_total{job="inlay", instance="a", result="error"}', values: "0x10 3x19 30+30x29"}
    promql_expr_test:
      - {eval_time: 17m, expr: *firing, exp_samples: []}
      - {eval_time: 40m, expr: *firing, exp_samples: [{labels: '{alertname="InlayRegistryFailing"}', value: 1}]}

  - name: a few records are rejected, and then many
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0x60"}
      - {series: 'inlay_records_total{job="inlay", instance="a", route="output"}', values: "0+1000x60"}
      - {series: 'inlay_records_total{job="inlay", instance="a", route="dead_letter"}', values: "0+5x30 200+50x29"}
    promql_expr_test:
      - {eval_time: 30m, expr: *firing, exp_samples: []}
      - {eval_time: 50m, expr: *firing, exp_samples: [{labels: '{alertname="InlayRejectingRecords"}', value: 1}]}

  - name: offsets expire before the first scrape, and again later
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0x120"}
      - {series: 'inlay_offsets_expired_total{job="inlay", instance="a"}', values: "7x90 9x30"}
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: [{labels: '{alertname="InlayRecordsExpired"}', value: 1}]}
      - {eval_time: 80m, expr: *firing, exp_samples: []}
      - {eval_time: 95m, expr: *firing, exp_samples: [{labels: '{alertname="InlayRecordsExpired"}', value: 1}]}

  - name: a preload is no longer refreshed
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0x90"}
      - {series: 'inlay_preload_age_seconds{job="inlay", instance="a", lookup="plane"}', values: "0+60x90"}
    promql_expr_test:
      - {eval_time: 55m, expr: *firing, exp_samples: []}
      - {eval_time: 65m, expr: *firing, exp_samples: [{labels: '{alertname="InlayPreloadStale"}', value: 1}]}

  - name: a followed copy stops answering
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0x60"}
      - {series: 'inlay_preload_keys_total{job="inlay", instance="a", lookup="plane", result="answered"}', values: "0+100x20 2000x40"}
      - {series: 'inlay_preload_keys_total{job="inlay", instance="a", lookup="plane", result="asked"}', values: "0+1x20 120+100x40"}
    promql_expr_test:
      - {eval_time: 30m, expr: *firing, exp_samples: []}
      - {eval_time: 45m, expr: *firing, exp_samples: [{labels: '{alertname="InlayPreloadBypassed"}', value: 1}]}

  - name: a lookup that always misses often is quiet, and a sudden rise is not
    interval: 1m
    input_series:
      - {series: 'inlay_consumer_lag{job="inlay", instance="a"}', values: "0x150"}
      - {series: 'inlay_lookups_total{job="inlay", instance="a", lookup="plane", outcome="hit"}', values: "0+100x120 12000x30"}
      - {series: 'inlay_lookups_total{job="inlay", instance="a", lookup="plane", outcome="miss"}', values: "0+100x151"}
      - {series: 'inlay_lookups_total{job="inlay", instance="a", lookup="plane", outcome="no_key"}', values: "0x120 100+100x30"}
    promql_expr_test:
      - {eval_time: 120m, expr: *firing, exp_samples: []}
      - {eval_time: 135m, expr: *firing, exp_samples: [{labels: '{alertname="InlayMissesRising"}', value: 1}]}

# The topics, for each of the pipelines beside this file. The driver sets the variables.

input_resources:
  - label: records
    kafka_franz:
      seed_brokers: ["${BROKERS}"]
      topics: ["${INPUT}"]
      consumer_group: ${GROUP}
      # At this limit it pauses a partition, for up to a second. The pipeline holds it back without that.
      checkpoint_limit: 1000000
      batching:
        count: ${BATCH}
        byte_size: 4000000
        period: 20ms

output_resources:
  - label: enriched
    kafka_franz:
      seed_brokers: ["${BROKERS}"]
      topic: ${OUTPUT}
      key: ${! @kafka_key }
      compression: lz4
      max_buffered_records: 100000

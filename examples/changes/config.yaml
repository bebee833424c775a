kafka:
  brokers: 127.0.0.1:9092
  group: inlay-changes
  input: balances
  output: balances.enriched         # tombstones pass through in order, so this can be compacted
  dead_letter: balances.dead

elasticsearch:
  url: http://127.0.0.1:9200

lookups:
  - name: account
    index: accounts
    when: /op != 'd'                # a delete passes through unchanged
    coordinates:                    # an update may carry only the columns that changed
      - coalesce(/after/account_id, /before/account_id, kafkaKey('/account_id')) => id
    copy:
      - $.firm => /account/firm
      - $.region => /account/region

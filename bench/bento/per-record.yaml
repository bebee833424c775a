# A search for each order, in a branch, as Bento's manual does enrichment.
# Its `elasticsearch` processor would send the same searches, but cannot have the reply cut down.

input:
  resource: records

pipeline:
  threads: ${THREADS}
  processors:
    - branch:
        request_map: |
          root.size = 1
          root.track_total_hits = false
          root.query.constant_score.filter.term.id = this.customer_id
        processors:
          - http:
              url: ${SEARCH_URL}/${CUSTOMER_INDEX}/_search?filter_path=hits.hits._source
              headers: {Content-Type: application/json}
              timeout: 1m
        result_map: |
          root.customer = this.hits.hits.0._source.with("name", "email", "tier").catch(deleted())

output:
  resource: enriched

# One `terms` search for each batch of orders. The first order asks for all, and holds the answers in its metadata.

input:
  resource: records

pipeline:
  threads: ${THREADS}
  processors:
    - branch:
        request_map: |
          root = if batch_index() > 0 { deleted() } else {
            {
              "size": batch_size(),
              "track_total_hits": false,
              "query": {"constant_score": {"filter": {"terms": {"id": json("customer_id").from_all()}}}}
            }
          }
        processors:
          - http:
              url: ${SEARCH_URL}/${CUSTOMER_INDEX}/_search?filter_path=hits.hits._source
              headers: {Content-Type: application/json}
              timeout: 1m
        result_map: |
          meta customers = this.hits.hits.or([]).map_each(hit -> {
            hit._source.id: {"name": hit._source.name, "email": hit._source.email, "tier": hit._source.tier}
          }).squash()
    - mutation: |
        root.customer = metadata("customers").from(0).get(this.customer_id).or(deleted())

output:
  resource: enriched

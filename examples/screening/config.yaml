kafka:
  brokers: 127.0.0.1:9092
  group: inlay-screening
  input: payments
  output: payments.screened
  dead_letter: payments.dead

elasticsearch:
  url: http://127.0.0.1:9200

lookups:
  - name: watchlist
    index: watchlist
    query:
      bool:
        must:
          multi_match:
            query: {$path: /payee/name}
            fields: [name, aliases]
            fuzziness: AUTO         # one wrong letter in a short word, and two in a long one
        should:                     # the same country adds 1 to the score, if the payment names one
          constant_score:
            filter: {term: {country: {$path: /payee/country, optional: true}}}
    min_score: 1.5                  # one shared word is not enough by itself
    hits: 3
    copy:
      - $.ref => /candidates[*]/ref
      - $.name => /candidates[*]/name
      - _score => /candidates[*]/score
    outcome: /screening

output:
  set:
    - {each: /candidates, from: "round(./score, 2)", to: ./score}
  routes:
    # A payment whose name is missing or has no letters is not cleared either.
    - when: or(outcome('watchlist') != 'miss', not(containsRegex(/payee/name, '\pL')))
      topic: payments.review

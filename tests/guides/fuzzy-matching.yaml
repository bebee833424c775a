# `inlay test` cannot score a name, so it takes each test's `hits`. A real search cluster scores the documents.
indices:
  watchlist:
    mappings:
      properties:
        name: {type: text, similarity: boolean}
        aliases: {type: text, similarity: boolean}
        ref: {type: keyword}
        country: {type: keyword}
    documents:
      - {ref: W-1, name: Blackwater Placeholder Shipping, aliases: [Bluewater Placeholder Lines], country: XA}
      - {ref: W-2, name: Blackwater Placeholder Metals, country: XB}

tests:
  - name: a name with two typos goes to review with its candidates
    in: {id: 1, payee: {name: Blakwater Placeholder Shiping}}
    hits:
      watchlist:
        - {_score: 2.746, ref: W-1, name: Blackwater Placeholder Shipping}
        - {_score: 1.889, ref: W-2, name: Blackwater Placeholder Metals}
    out:
      id: 1
      payee: {name: Blakwater Placeholder Shiping}
      candidates:
        - {ref: W-1, name: Blackwater Placeholder Shipping, score: 2.75}
        - {ref: W-2, name: Blackwater Placeholder Metals, score: 1.89}
      screening: hit
    topics: [payments.review]

  - name: one shared word is not enough
    in: {payee: {name: Blackwater Bakery}}
    hits: {watchlist: [{_score: 1.0, ref: W-1}, {_score: 1.0, ref: W-2}]}
    out: {payee: {name: Blackwater Bakery}, screening: miss}
    topics: [payments.screened]

  - name: one shared word and the country are enough
    in: {payee: {name: Blackwater Bakery, country: XB}}
    hits: {watchlist: [{_score: 2.0, ref: W-2, name: Blackwater Placeholder Metals}, {_score: 1.0, ref: W-1}]}
    out:
      payee: {name: Blackwater Bakery, country: XB}
      candidates: [{ref: W-2, name: Blackwater Placeholder Metals, score: 2.00}]
      screening: hit
    topics: [payments.review]

  - name: a blank name is not cleared
    in: {payee: {name: " - "}}
    hits: {watchlist: []}
    topics: [payments.review]

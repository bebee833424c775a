# Only the search cluster can score a name, so each test says what it finds.
tests:
  - name: a weak candidate is left out, and the payment is held for review
    in: {payee: {name: Blakwater Shiping}}
    hits:
      watchlist:
        - {_score: 1.746, ref: W-1, name: Blackwater Placeholder Shipping}
        - {_score: 0.889, ref: W-2, name: Blackwater Placeholder Metals}
    out:
      payee: {name: Blakwater Shiping}
      candidates: [{ref: W-1, name: Blackwater Placeholder Shipping, score: 1.75}]
      screening: hit
    topics: [payments.review]

  - name: one shared word clears the payment
    in: {payee: {name: Example Bakery}}
    hits: {watchlist: [{_score: 1.0, ref: W-3, name: Example Arms Trading}]}
    out: {payee: {name: Example Bakery}, screening: miss}
    topics: [payments.screened]

  - name: a payment without a name is held
    in: {payee: {country: XA}}
    out: {payee: {country: XA}, screening: no_key}
    topics: [payments.review]

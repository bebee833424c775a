-- The rows in which a sink's table differs from the join that inlay stands in for.
WITH joined AS (
    SELECT orders.*,
           customers.name AS customer, customers.credit, customers.since,
           rates.rate,
           round(amount * rate, 2) AS amount_eur,
           to_char(due_on, 'YYYY-MM') AS due_month,
           coalesce(weight > 10, false) AS is_heavy,
           placed_at AS rated_at,
           weight AS billed_weight
    FROM orders
    LEFT JOIN customers ON customers.id = customer_id
    LEFT JOIN rates ON rates.currency = orders.currency
        AND valid_from <= placed_at AND (placed_at < valid_to OR valid_to IS NULL)
),
-- As JSON, rows compare by the names of their columns. A sink never drops a column, such as `note`.
expected AS (
    SELECT format, to_jsonb(joined) - 'note' AS columns FROM joined, (VALUES ('json'), ('avro')) AS formats (format)
),
written AS (
    SELECT 'json' AS format, to_jsonb(orders_json) - 'note' AS columns FROM orders_json
    UNION ALL
    SELECT 'avro', to_jsonb(orders_avro) - 'note' FROM orders_avro
)
(SELECT 'missing', * FROM expected EXCEPT ALL SELECT 'missing', * FROM written)
UNION ALL
(SELECT 'unexpected', * FROM written EXCEPT ALL SELECT 'unexpected', * FROM expected);

\pset footer off

SELECT id, amount, currency, placed_at, rate, amount_eur, customer, credit, since FROM orders_json ORDER BY id;

-- The sinks made these columns from the schemas that inlay wrote.
SELECT attname AS added_column,
       format_type(json.atttypid, json.atttypmod) AS from_json,
       format_type(avro.atttypid, avro.atttypmod) AS from_avro
FROM pg_attribute AS json JOIN pg_attribute AS avro USING (attname)
WHERE json.attrelid = 'orders_json'::regclass AND avro.attrelid = 'orders_avro'::regclass
  AND attname NOT IN (SELECT attname FROM pg_attribute WHERE attrelid = 'orders'::regclass) AND attname <> 'note'
ORDER BY json.attnum;

-- A refund at the first instant of a new rate; an order with no customer, in a currency with no rate.
INSERT INTO orders VALUES
    (5, 300, -26588.24, 'USD', 10.0001, 1, '2025-03-01 12:00', '2025-03-03 00:00+00', '1969-12-31', '23:59:59.999999', 'refund'),
    (6, NULL, 0.00, 'CHF', 0, NULL, '2025-03-03 08:00', NULL, NULL, NULL, NULL);

-- A new amount; a customer that is unknown, so that the old one's columns have to become null.
UPDATE orders SET amount = 9999999999.99 WHERE id = 1;
UPDATE orders SET customer_id = 99 WHERE id = 2;
DELETE FROM orders WHERE id = 3;

ALTER TABLE orders
    ADD COLUMN discount numeric(5, 2),
    ADD COLUMN channel text NOT NULL DEFAULT 'web',
    ALTER COLUMN quantity TYPE bigint,
    DROP COLUMN note;

-- A new primary key is a delete, a tombstone and an insert.
UPDATE orders SET id = 7, discount = 2.50 WHERE id = 4;
INSERT INTO orders (id, customer_id, amount, currency, placed_at, channel)
    VALUES (8, 2, 100.005, 'USD', '2025-02-28 23:00:00.000001', 'phone');

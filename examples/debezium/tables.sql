-- Debezium captures the orders. The customers and the rates are loaded into the search cluster.
CREATE TABLE orders (
    id          integer PRIMARY KEY,
    customer_id numeric(10, 0),
    amount      numeric(12, 2) NOT NULL,
    currency    text NOT NULL,
    weight      numeric,
    quantity    integer,
    placed_at   timestamp NOT NULL,
    paid_at     timestamptz,
    due_on      date,
    deliver_by  time,
    note        text
);
CREATE PUBLICATION dbz_publication FOR TABLE orders;

CREATE TABLE customers (id bigint PRIMARY KEY, name text, credit numeric(19, 2), since timestamp(3));
CREATE TABLE rates (currency text, rate numeric(10, 6), valid_from timestamp, valid_to timestamp);

INSERT INTO customers VALUES
    (1, 'Example Bakery', 5000.00, '2019-05-04 08:30:00.125'),
    (2, 'Placeholder Café', 12345678901234567.89, '1969-12-31 23:59:59'),
    (300, 'Sample Garage', NULL, NULL);

INSERT INTO rates VALUES
    ('EUR', 1, '2000-01-01', NULL),
    ('USD', 0.961538, '2025-01-01', '2025-03-01 12:00'),
    ('USD', 0.925926, '2025-03-01 12:00', NULL);

-- These reach the sinks in Debezium's snapshot.
INSERT INTO orders VALUES
    (1, 1, 19.90, 'USD', 0.125, 1, '2025-03-01 11:59:59.999999', '2025-03-01 14:00:00.5+02', '2025-03-31', '17:30:00.25', 'first'),
    (2, 2, 250.00, 'EUR', 12.5, 2, '2025-03-01 12:00', NULL, '2025-04-01', NULL, NULL),
    (3, 1, 5.00, 'EUR', NULL, 1, '2025-03-02 09:00', NULL, NULL, NULL, 'to be deleted'),
    (4, 2, 80.00, 'USD', 10, 4, '2025-03-02 10:00', NULL, '2025-04-02', '08:00', NULL);

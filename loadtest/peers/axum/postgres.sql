-- The PostgreSQL peer's tables, and one function for each request, so that a request is one round trip and no lock
-- is held across the network. The replies are those of the Lua peer's scripts.
CREATE TABLE products (id text COLLATE "C" PRIMARY KEY, limit_per_user bigint NOT NULL, hold_seconds bigint);
-- The stock is in one of these two.
CREATE TABLE stock (product text COLLATE "C" PRIMARY KEY, available bigint NOT NULL) WITH (fillfactor = 10);
CREATE TABLE units (number bigint PRIMARY KEY);
CREATE TABLE users (id text COLLATE "C" PRIMARY KEY, units bigint NOT NULL);
-- With room in each page and no index on what a confirm changes, a confirm touches no index.
CREATE TABLE orders (
    id text COLLATE "C" PRIMARY KEY, quantity bigint NOT NULL, body text NOT NULL, held_until timestamptz, payment text
) WITH (fillfactor = 50);
CREATE TABLE events (number bigint GENERATED ALWAYS AS IDENTITY, order_id text NOT NULL, units bigint, body text);

CREATE FUNCTION purchase(has_unit_rows boolean, product_id text, order_id text, user_id text, wanted bigint, new_body text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rules products;
    owned bigint;
    taken bigint;
BEGIN
    SELECT * INTO rules FROM products WHERE id = product_id;
    IF NOT FOUND THEN RETURN 'product_not_found'; END IF;
    INSERT INTO orders VALUES (order_id, wanted, new_body, now() + make_interval(secs => rules.hold_seconds))
        ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN RETURN 'replayed ' || (SELECT body FROM orders WHERE id = order_id); END IF;
    INSERT INTO users VALUES (user_id, wanted)
        ON CONFLICT (id) DO UPDATE SET units = users.units + wanted RETURNING users.units INTO owned;
    IF owned > rules.limit_per_user THEN RAISE 'limit_reached'; END IF;
    INSERT INTO events (order_id, units, body) VALUES (order_id, wanted, new_body);

    -- The stock comes last, so that its lock is held only through the commit.
    IF has_unit_rows THEN
        DELETE FROM units WHERE ctid = ANY (ARRAY(SELECT ctid FROM units ORDER BY number LIMIT wanted FOR UPDATE SKIP LOCKED));
        GET DIAGNOSTICS taken = ROW_COUNT;
    ELSE
        UPDATE stock SET available = available - wanted WHERE product = product_id AND available >= wanted
            RETURNING wanted INTO taken;
    END IF;
    IF taken IS DISTINCT FROM wanted THEN RAISE 'sold_out'; END IF;
    RETURN CASE WHEN rules.hold_seconds IS NULL THEN 'created' ELSE 'held' END;
END $$;

CREATE FUNCTION confirm(order_id text, new_payment text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    paid orders;
BEGIN
    UPDATE orders SET held_until = NULL, payment = new_payment WHERE id = order_id AND held_until IS NOT NULL
        RETURNING * INTO paid;
    IF FOUND THEN
        INSERT INTO events (order_id, body) VALUES (order_id, new_payment);
    ELSE
        SELECT * INTO paid FROM orders WHERE id = order_id;
        IF NOT FOUND THEN RETURN 'order_not_found'; END IF;
        IF paid.payment IS DISTINCT FROM new_payment THEN RETURN 'order_confirmed'; END IF;
    END IF;
    RETURN 'confirmed ' || paid.body || E'\t' || paid.payment;
END $$;

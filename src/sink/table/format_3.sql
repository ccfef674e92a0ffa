-- Rows from format 1 have change number 0, which a job that polls from 0 never sees.
WITH old AS (
    SELECT order_id, row_number() OVER () AS offset_of_number FROM seckill_orders WHERE change_number = 0
), counted AS (
    SELECT count(*) FROM old
), numbered AS (
    UPDATE seckill_sink_changes SET last_number = last_number + count FROM counted
    RETURNING last_number - count AS last_before
)
UPDATE seckill_orders SET change_number = last_before + offset_of_number
FROM old, numbered WHERE seckill_orders.order_id = old.order_id;

CREATE INDEX seckill_orders_of_deleted_products ON seckill_orders (product_id) WHERE product_deleted_at IS NOT NULL;

-- For a restore: what the API does not show of an order, and how far the sink has seen each segment come.
ALTER TABLE seckill_orders ADD COLUMN unshown jsonb;
ALTER TABLE seckill_sink_progress ADD COLUMN marks text[];

ALTER TABLE seckill_orders ADD COLUMN superseded boolean NOT NULL DEFAULT false;

-- Marks some of a deleted product's orders that were held or waiting, and so will never change again.
-- $1 product, $2 the cursor at which it was found deleted, $3 what its orders' ids begin with, $4 the most to mark.
-- Returns how many it marked.
-- Twice or late: no effect once the cursor has moved on, to a new product of the same id.
WITH unfinished AS (
    SELECT order_id, row_number() OVER () AS offset_of_number FROM seckill_orders
    WHERE product_id = (SELECT product_id FROM seckill_sink_progress WHERE product_id = $1 AND cursor = $2 FOR UPDATE)
        AND starts_with(order_id, $3) AND status IN ('held', 'waiting') AND product_deleted_at IS NULL
    LIMIT $4
), counted AS (
    SELECT count(*) FROM unfinished
), numbered AS (
    UPDATE seckill_sink_changes SET last_number = last_number + count FROM counted WHERE count > 0
    RETURNING last_number - count AS last_before
), marked AS (
    UPDATE seckill_orders SET product_deleted_at = now(), change_number = last_before + offset_of_number
    FROM unfinished, numbered WHERE seckill_orders.order_id = unfinished.order_id
)
SELECT count FROM counted

-- Takes the mark of a deletion off some orders of a product that is there.
-- $1 product, $2 a time after which it was seen, $3 what its orders' ids begin with, $4 the most to unmark.
-- Returns how many it unmarked.
-- Twice or late: it leaves alone the marks of a deletion since.
WITH wrongly_marked AS (
    SELECT order_id, row_number() OVER () AS offset_of_number FROM seckill_orders
    WHERE product_id = (SELECT product_id FROM seckill_sink_progress WHERE product_id = $1 FOR UPDATE)
        AND starts_with(order_id, $3) AND product_deleted_at < $2
    LIMIT $4
), counted AS (
    SELECT count(*) FROM wrongly_marked
), numbered AS (
    UPDATE seckill_sink_changes SET last_number = last_number + count FROM counted WHERE count > 0
    RETURNING last_number - count AS last_before
), unmarked AS (
    UPDATE seckill_orders SET product_deleted_at = NULL, change_number = last_before + offset_of_number
    FROM wrongly_marked, numbered WHERE seckill_orders.order_id = wrongly_marked.order_id
)
SELECT count FROM counted

-- Notes that products have no lag, if their cursors are at the ends of their feeds. Returns those products.
-- $1 products, $2 the ends, $3 a time before those were read.
-- Twice or late: it stores what was true at $3.
WITH level AS (
    -- In one order, so that two sinks cannot each wait for a row of the other's.
    SELECT product_id FROM seckill_sink_progress JOIN unnest($1, $2) AS seen (product_id, cursor) USING (product_id, cursor)
    WHERE deleted_at IS NULL
    ORDER BY product_id FOR UPDATE OF seckill_sink_progress
)
UPDATE seckill_sink_progress SET lag = 0, checked_at = $3, error = NULL
WHERE product_id IN (TABLE level)
RETURNING product_id

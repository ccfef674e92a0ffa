-- Moves a product's cursor and stores the orders that it passed, or does neither.
-- $1 format, $2 product, $3 old cursor, $4 new cursor, $5 lag, $6 checked at, $7 to $20 the orders'
--   columns, $21 to $23 their items' columns, $24 the orders' `unshown`, $25 the segments' marks,
--   $26 the orders' `superseded`.
-- Returns a row, unless another sink has moved the cursor or changed the format.
-- Twice or late: no effect once the cursor has moved on. Until then it stores what was true at $6.
WITH moved AS (
    INSERT INTO seckill_sink_progress AS stored (product_id, cursor, lag, checked_at, marks)
    SELECT $2, $4, $5, $6, $25 FROM seckill_sink_format WHERE version = $1
    ON CONFLICT (product_id) DO UPDATE
    SET cursor = $4, lag = $5, checked_at = $6, marks = $25, error = NULL,
        deleted_at = CASE WHEN stored.deleted_at > $6 THEN stored.deleted_at END
    WHERE stored.cursor IS NOT DISTINCT FROM $3
    RETURNING product_id
), numbered AS (
    UPDATE seckill_sink_changes SET last_number = last_number + cardinality($7)
    FROM moved WHERE cardinality($7) > 0
    RETURNING product_id, last_number - cardinality($7) AS last_before
), written AS (
    INSERT INTO seckill_orders AS stored
        (product_id, order_id, user_id, quantity, status, segment, version, created_at, updated_at, expires_at, reference,
         refunded, metadata, priority, drawn, unshown, superseded, change_number)
    SELECT product_id, new.*
    FROM numbered, unnest($7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18::jsonb[], $19, $20,
        $24::jsonb[], $26,
        ARRAY(SELECT generate_series(last_before + 1, last_before + cardinality($7)))) AS new
    ON CONFLICT (order_id) DO UPDATE
    SET quantity = excluded.quantity, status = excluded.status, version = excluded.version,
        created_at = excluded.created_at, updated_at = excluded.updated_at, expires_at = excluded.expires_at,
        reference = excluded.reference, refunded = excluded.refunded, metadata = excluded.metadata,
        unshown = excluded.unshown, superseded = excluded.superseded, change_number = excluded.change_number
    -- As `recency` in ledger/recovery/merge.rs. Format 1 did not store which cancelled orders had been paid.
    WHERE (stored.status = 'confirmed' OR coalesce(stored.refunded, stored.status = 'cancelled'), stored.version, stored.updated_at)
        < (excluded.status = 'confirmed' OR excluded.refunded, excluded.version, excluded.updated_at)
    RETURNING order_id
), items AS (
    SELECT * FROM unnest($21, $22, $23) AS item (order_id, variant, quantity) WHERE order_id IN (TABLE written)
), items_written AS (
    -- An item that is stored, and no longer in its order, falls to 0.
    INSERT INTO seckill_order_items (order_id, variant, quantity)
    SELECT order_id, variant, max(quantity) FROM (
        TABLE items
        UNION ALL
        SELECT order_id, variant, 0 FROM seckill_order_items WHERE order_id = ANY (ARRAY(SELECT order_id FROM items))
    ) AS old_and_new
    GROUP BY order_id, variant
    ON CONFLICT (order_id, variant) DO UPDATE SET quantity = excluded.quantity
)
SELECT product_id FROM moved

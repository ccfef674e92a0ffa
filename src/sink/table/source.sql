-- Opens a cursor on a product's orders, each as a line of a backup, in the order that they were made.
-- $1 product.
-- Twice or late: it only reads.
DECLARE orders CURSOR FOR
SELECT json_strip_nulls(json_build_object('order', json_build_object(
    'order_id', order_id, 'user_id', user_id, 'quantity', quantity, 'status', status, 'version', version,
    'created_at', created_at, 'updated_at', updated_at, 'expires_at', expires_at, 'reference', reference,
    'refunded', refunded, 'superseded', superseded, 'metadata', metadata,
    'items', (
        SELECT json_agg(json_build_object('variant', variant, 'quantity', item.quantity))
        FROM seckill_order_items item WHERE item.order_id = seckill_orders.order_id AND item.quantity > 0
    ),
    -- An entry that format 2 stored has its time of arrival only to the millisecond.
    'unshown', coalesce(unshown, CASE WHEN drawn IS NOT NULL THEN jsonb_build_object('place', jsonb_build_object(
        'priority', coalesce(priority, false), 'ordinal', 0,
        'arrived', CASE WHEN NOT drawn THEN (extract(epoch FROM created_at) * 1000000)::bigint END
    )) END)
)))::text
FROM seckill_orders WHERE product_id = $1
ORDER BY segment, created_at, unshown #> '{place,ordinal}'

#!lua flags=no-writes
-- Reads all of a segment's totals at one instant.
-- KEYS: stock, users, orders, transfers, events, holds, line.
-- Reply: {all of stock, all of transfers, the numbers of orders, holds and entries}, or nil if
--   the segment is missing.
-- Twice or late: it only reads.
if redis.call('HEXISTS', KEYS[1], 'format') == 0 then return nil end
return {
  redis.call('HGETALL', KEYS[1]), redis.call('HGETALL', KEYS[4]),
  redis.call('HLEN', KEYS[3]), redis.call('ZCARD', KEYS[6]), redis.call('ZCARD', KEYS[7]),
}

-- Reads all of a segment's totals at one instant.
-- Reply: {all of stock, all of transfers, the numbers of orders, holds and entries}.
-- Twice or late: it only reads, inside if_whole of guard.lua.
return {
  redis.call('HGETALL', KEYS[1]), redis.call('HGETALL', KEYS[4]),
  redis.call('HLEN', KEYS[3]), redis.call('ZCARD', KEYS[6]), redis.call('ZCARD', KEYS[7]),
}

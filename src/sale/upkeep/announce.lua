#!lua flags=allow-oom
-- Notes that a product is in use, and forgets a few that have not been for an hour.
-- KEYS: active, creations. ARGV: the creation id, and for how many ms from now. Reply: nil.
-- Twice or late: the product is watched for longer. A deleted one is not added.
if redis.call('HEXISTS', KEYS[2], ARGV[1]) == 0 then return end
-- planted holds-are-not-announced: redis.call('HEXISTS', KEYS[2], ARGV[1]) == 0 => true

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZADD', KEYS[1], 'GT', now + ARGV[2], ARGV[1])
local old = redis.call('ZRANGE', KEYS[1], '-inf', now - 3600000, 'BYSCORE', 'LIMIT', 0, 8)
if #old > 0 then redis.call('ZREM', KEYS[1], unpack(old)) end

#!lua flags=no-writes
-- Finds the holds that are due.
-- KEYS: holds. ARGV: the most to return.
-- Reply: {those holds, the ms until the first one is due, or nil if there is none}.
-- Twice or late: it only reads.
local first = redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2]
if not first then return {{}, false} end
-- planted holds-are-not-swept: not first => true
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
return {redis.call('ZRANGE', KEYS[1], '-inf', now, 'BYSCORE', 'LIMIT', 0, ARGV[1]), math.max(0, first - now)}

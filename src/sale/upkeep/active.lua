#!lua flags=no-writes
-- Lists the products that have been in use since a moment.
-- KEYS: active. ARGV: that moment in ms, or nothing for now.
-- Reply: {the time in ms, each creation id followed by the end of its use}.
-- Twice or late: it only reads.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
return {now, redis.call('ZRANGE', KEYS[1], ARGV[1] or now, '+inf', 'BYSCORE', 'WITHSCORES')}

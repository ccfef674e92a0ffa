#!lua flags=no-writes
-- Lists the sinks.
-- KEYS: the index of sinks.
-- Reply: {the time in ms, each sink's id followed by the time until which it is known}.
-- Twice or late: it only reads.
local time = redis.call('TIME')
return {time[1] * 1000 + math.floor(time[2] / 1000), redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')}

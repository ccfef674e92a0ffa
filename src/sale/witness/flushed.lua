#!lua flags=no-writes
-- Tells whether a primary has lately been flushed: its roll says so, or is not open, or is gone. recovery/roll.lua
-- writes the roll.
-- KEYS: the roll. ARGV: how long ago counts as lately, in ms. Reply: 1 or 0.
-- Twice or late: it only reads.
local state, flushed_at = unpack(redis.call('HMGET', KEYS[1], 'state', 'flushed_at'))
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
return (state ~= 'open' or flushed_at and math.abs(now - flushed_at) < tonumber(ARGV[1])) and 1 or 0

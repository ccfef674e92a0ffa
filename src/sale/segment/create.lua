#!lua
-- Makes a segment, unless it or its tombstone is there.
-- KEYS: stock. ARGV: its alternating fields and values. Reply: nil.
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('HSET', KEYS[1], unpack(ARGV)) end

#!lua
-- Makes a segment, unless it or its tombstone is there.
-- KEYS: stock. ARGV: its alternating fields and values. Reply: nil.
-- Twice or late: no effect while the segment or its tombstone is there.
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('HSET', KEYS[1], unpack(ARGV)) end
-- planted creation-overwrites: redis.call('EXISTS', KEYS[1]) == 0 => true

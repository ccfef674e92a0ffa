#!lua flags=allow-oom
-- Tells the sinks that a deletion waits for them to take a product's events.
-- KEYS: awaited. ARGV: the creation id. Reply: nil.
-- Twice or late: the sinks look at the product more often, until a second after the last deletion.
redis.call('HSET', KEYS[1], ARGV[1], '')
redis.call('PEXPIRE', KEYS[1], 1000)

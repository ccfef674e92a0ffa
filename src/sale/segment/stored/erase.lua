#!lua flags=allow-oom
-- Frees a segment in the background, and leaves a tombstone so that a slow creator cannot revive it.
-- KEYS: stock, then every other key to erase. ARGV: the tombstone's life in seconds. Reply: nil.
-- Twice or late: the keys are of one creation of the product, which nothing uses again.
redis.call('UNLINK', unpack(KEYS))
redis.call('HSET', KEYS[1], 'deleted', 1)
-- planted erasure-leaves-no-tombstone: 'HSET', KEYS[1], 'deleted', 1 => 'EXISTS', KEYS[1]
redis.call('EXPIRE', KEYS[1], ARGV[1])

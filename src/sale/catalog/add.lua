#!lua flags=allow-oom
-- A `ZADD` that also runs when Redis is full, for what a witness puts back.
-- KEYS: a sorted set. ARGV: those of `ZADD`. Reply: nil.
-- Twice or late: each caller passes `GT` or `NX`, and says what follows.
redis.call('ZADD', KEYS[1], unpack(ARGV))

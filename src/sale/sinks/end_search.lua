#!lua flags=allow-oom
-- Notes that no webhook's place is left in format 1.
-- KEYS: the mark. Reply: OK.
-- Twice or late: no effect.
return redis.call('SET', KEYS[1], 2)

#!lua flags=allow-oom
-- A real write, so that the WAIT behind it covers all that this connection has read.
-- KEYS: a scratch key in the slot that was read. Reply: OK.
return redis.call('SET', KEYS[1], '', 'PX', 1000)

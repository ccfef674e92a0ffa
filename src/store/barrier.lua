#!lua flags=allow-oom
-- A real write, so that the WAIT behind it covers all that this connection has read.
-- KEYS: a scratch key on the server that was read. Reply: OK.
-- Twice or late: nobody reads the key, and it expires.
return redis.call('SET', KEYS[1], '', 'PX', 1000)
-- planted barrier-does-not-write: 'SET', KEYS[1], '', 'PX', 1000 => 'EXISTS', KEYS[1]

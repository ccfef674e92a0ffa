-- Reads the round that a line has begun and not ended. Only the first segment has one.
-- Reply: its JSON, or ''.
-- Twice or late: it only reads, inside if_whole of guard.lua.
return redis.call('HGET', KEYS[1], 'round') or ''

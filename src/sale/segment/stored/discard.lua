#!lua flags=allow-oom
-- Removes a segment that no record leads to, if nothing was ever committed to it.
-- KEYS: stock. ARGV: the terms of a new segment. Reply: nil.
-- Twice or late: such a segment holds only what its record says, so a witness that wants it makes it again.
local terms, wanted = unpack(redis.call('HMGET', KEYS[1], 'terms', 'wanted'))
if terms == ARGV[1] and not wanted then redis.call('DEL', KEYS[1]) end

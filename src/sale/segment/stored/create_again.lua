#!lua flags=allow-oom
-- Makes a segment of which nothing is left but an objection, so that its commits can be replayed from the first.
-- KEYS: stock, users, orders, transfers, events, holds, line. ARGV: those of create.lua. Reply: nil.
-- Twice or late: no effect while the segment is there, or without an objection.
local format, wanted = unpack(redis.call('HMGET', KEYS[1], 'format', 'wanted'))
if wanted and not format and redis.call('EXISTS', unpack(KEYS, 2)) == 0 then
  redis.call('HSET', KEYS[1], unpack(ARGV))
  redis.call('PERSIST', KEYS[1])
end

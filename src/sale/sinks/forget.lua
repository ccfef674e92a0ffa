-- Forgets a sink, with its place.
-- Further ARGV: the deadline in ms. Reply: nil.
-- Twice or late: the deadline keeps it from erasing the place of a sink that began since.
if is_late() then return LATE end
-- The negative time marks it, so that a witness which has not heard of this does not put it back. What any witness has
-- seen ends within KNOWN_FOR_MS, so older marks can go.
for _, old in ipairs(redis.call('ZRANGE', index, string.format('%d', KNOWN_FOR_MS - now), 0, 'BYSCORE', 'LIMIT', 0, 10)) do
  redis.call('ZREM', index, old)
end
redis.call('ZADD', index, string.format('%d', -now), id)
redis.call('UNLINK', entry, cursors)

-- Forgets a sink, with its place.
-- Further ARGV: the deadline in ms. Reply: nil.
-- Twice or late: the deadline keeps it from erasing the place of a sink that began since.
if is_late() then return LATE end
redis.call('ZREM', index, id)
redis.call('UNLINK', entry, cursors)

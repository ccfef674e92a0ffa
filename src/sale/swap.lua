#!lua flags=allow-oom
-- Replaces a product's catalog entry if it is still the expected one. '' stands for no entry.
-- Runs when Redis is full, since that is when a product must be deleted.
-- KEYS: products, creations, revision. ARGV: product id, creation id, expected entry, new entry.
-- Reply: the entry as it now stands.
local id, creation, expected, new = unpack(ARGV)
local current = redis.call('HGET', KEYS[1], id)
if (current or '') ~= expected then return current end

redis.call('INCR', KEYS[3])
if new == '' then
  redis.call('HDEL', KEYS[1], id)
  redis.call('HDEL', KEYS[2], creation)
  return false
end
redis.call('HSET', KEYS[1], id, new)
redis.call('HSET', KEYS[2], creation, id)
return new

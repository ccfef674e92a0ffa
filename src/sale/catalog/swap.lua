#!lua flags=allow-oom
-- Replaces a product's catalog record if it is still the expected one. '' stands for no record.
-- Runs when Redis is full, since that is when a product must be deleted.
-- KEYS: products, creations, revision, active, deleted, sinks, awaited.
-- ARGV: product id, creation id, era, expected record, new record; '1' if the product is gone for good after this change;
--   the ids of the sinks that have all its events, or '*' if that does not matter; the deadline in ms.
-- Reply: the record as it now stands.
-- Twice or late: a stale change fails the comparison. A stale creation would pass it again after a
--   deletion, so it has a deadline.
local id, creation, era, expected, new, is_deleted, checked_sinks, deadline = unpack(ARGV)
local current = redis.call('HGET', KEYS[1], id)
if (current or '') ~= expected then return current end
-- planted catalog-swap-does-not-compare: (current or '') ~= expected => current and expected == ''

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if now >= tonumber(deadline) then return {err = 'LATE the change missed its deadline'} end

if checked_sinks ~= '*' then
  for _, sink in ipairs(redis.call('ZRANGE', KEYS[6], now, '+inf', 'BYSCORE')) do
    if not string.find(checked_sinks, sink, 1, true) then return current end
  end
end
if is_deleted == '1' then
  redis.call('ZADD', KEYS[5], 'GT', era, creation)
  redis.call('HDEL', KEYS[7], creation)
elseif redis.call('HEXISTS', KEYS[2], creation) == 0 then
  -- An instance that missed a deletion must not put the product back.
  if tonumber(redis.call('ZSCORE', KEYS[5], creation) or -1) >= tonumber(era) then return current end
end

redis.call('INCR', KEYS[3])
if new == '' then
  redis.call('HDEL', KEYS[1], id)
  redis.call('HDEL', KEYS[2], creation)
  redis.call('ZREM', KEYS[4], creation)
  return false
end
redis.call('HSET', KEYS[1], id, new)
redis.call('HSET', KEYS[2], creation, id)
return new

-- Stores a batch's decision, unless the rules that it followed have changed or its deadline has passed.
-- KEYS: stock, users, orders, transfers, events, holds, line.
-- ARGV: the rules' version; the deadline in ms; the writes, each a MessagePack array of a command,
--   the index of its key, and few enough arguments for unpack.
-- Reply: true, or nil if it declines.
-- Twice or late: it runs at most once, inside release_with of lock/on_redis/exclusive.lua. That checks
--   the stamp first, unlocks afterwards, and supplies `now`.
if redis.call('HGET', KEYS[1], 'rules_version') ~= ARGV[1] or now > tonumber(ARGV[2]) then return nil end
-- planted commit-ignores-the-rules: redis.call('HGET', KEYS[1], 'rules_version') ~= ARGV[1] => false
-- planted commit-ignores-the-lock: now > tonumber(ARGV[2]) => false
-- planted late-acquire-revives-a-commit: now > tonumber(ARGV[2]) => false

for _, write in ipairs({cmsgpack.unpack(ARGV[3])}) do
  write[2] = KEYS[write[2]]
  redis.call(unpack(write))
end
return true

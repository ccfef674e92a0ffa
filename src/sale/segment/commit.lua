-- Stores a batch's decision, unless the rules that it followed have changed.
-- KEYS: stock, users, orders, transfers, events, holds.
-- ARGV: the rules' version; the number of the last event; the events, or ''; then for each of the
--   writes below, a count and that many arguments.
-- Reply: true, or nil if it declines.
if redis.call('HGET', KEYS[1], 'rules_version') ~= ARGV[1] then return nil end

-- First, since it is the one write that Redis may refuse, and a script does not roll back.
if ARGV[3] ~= '' then redis.call('XADD', KEYS[5], ARGV[2] .. '-0', 'events', ARGV[3]) end

local at = 4
local function write(command, key)
  local count = tonumber(ARGV[at])
  if count > 0 then redis.call(command, key, unpack(ARGV, at + 1, at + count)) end
  at = at + count + 1
end
for key = 1, 4 do write('HSET', KEYS[key]) end
write('ZADD', KEYS[6])
write('ZREM', KEYS[6])
return true

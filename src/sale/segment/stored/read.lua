-- Reads a segment, with or without its lock.
-- Further ARGV: for each of users, orders and transfers, a count and that many fields; then 'all', or the
--   suffix of each variant whose counters are wanted.
-- Reply: {the time in µs, fields and values of stock, users, orders, transfers, the length of the line}.
-- Twice or late: it only reads, inside if_whole of guard.lua.
local time = redis.call('TIME')
local reply = {time[1] * 1000000 + time[2], {}}
local at = 2
for key = 2, 4 do
  local count = tonumber(ARGV[at])
  reply[key + 1] = count > 0 and redis.call('HMGET', KEYS[key], unpack(ARGV, at + 1, at + count)) or {}
  at = at + count + 1
end
reply[6] = redis.call('ZCARD', KEYS[7])
if ARGV[at] == 'all' then
  reply[2] = redis.call('HGETALL', KEYS[1])
  return reply
end

local fields, stock = {'format', 'rules', 'events', 'epoch'}, reply[2]
for variant = at, #ARGV do
  for _, name in ipairs({'available', 'held', 'sold', 'ordered', 'returned', 'stocked', 'withdrawn'}) do
    fields[#fields + 1] = name .. ARGV[variant]
  end
end
for index, value in ipairs(redis.call('HMGET', KEYS[1], unpack(fields))) do
  if value then stock[#stock + 1], stock[#stock + 2] = fields[index], value end
end
return reply

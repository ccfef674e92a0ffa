-- Reads all of a segment's totals at one instant.
-- Further ARGV: the most fields of transfers to read whole; the fields to read if it has more.
-- Reply: {all of stock, fields and values of transfers, the numbers of its fields, of orders, of holds and of entries}.
-- Twice or late: it only reads, inside if_whole of guard.lua.
local size, transfers = redis.call('HLEN', KEYS[4]), {}
if size <= tonumber(ARGV[2]) then
  transfers = redis.call('HGETALL', KEYS[4])
else
  for first = 3, #ARGV, 1000 do
    local values = redis.call('HMGET', KEYS[4], unpack(ARGV, first, math.min(first + 999, #ARGV)))
    for index, value in ipairs(values) do
      if value then transfers[#transfers + 1], transfers[#transfers + 2] = ARGV[first + index - 1], value end
    end
  end
end
return {
  redis.call('HGETALL', KEYS[1]), transfers,
  size, redis.call('HLEN', KEYS[3]), redis.call('ZCARD', KEYS[6]), redis.call('ZCARD', KEYS[7]),
}

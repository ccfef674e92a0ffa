-- Reads users' newest orders. An account and an order each begin with a link to the next
-- order: an even byte, or an odd one and a key of 13 bytes. See `Head` in layout.rs.
-- Further ARGV: the most orders for each user, then the users.
-- Reply: for each user, their orders, newest first.
-- Twice or late: it only reads, inside if_whole of guard.lua.
local reply = {}
for index, record in ipairs(redis.call('HMGET', KEYS[2], unpack(ARGV, 3))) do
  local orders = {}
  while record and string.byte(record) % 2 == 1 and #orders < tonumber(ARGV[2]) do
    record = redis.call('HGET', KEYS[3], string.sub(record, 2, 14))
    orders[#orders + 1] = record
  end
  reply[index] = orders
end
return reply

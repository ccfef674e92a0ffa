#!lua flags=no-writes
-- Reads users' newest orders. An account and an order each begin with a link to the next
-- order: an even byte, or an odd one and a key of 13 bytes. See `Head` in layout.rs.
-- KEYS: stock, users, orders. ARGV: the most orders for each user, then the users.
-- Reply: for each user, their orders, newest first; or nil if the segment is missing.
-- Twice or late: it only reads.
if redis.call('HEXISTS', KEYS[1], 'format') == 0 then return nil end

local reply = {}
for index, record in ipairs(redis.call('HMGET', KEYS[2], unpack(ARGV, 2))) do
  local orders = {}
  while record and string.byte(record) % 2 == 1 and #orders < tonumber(ARGV[1]) do
    record = redis.call('HGET', KEYS[3], string.sub(record, 2, 14))
    orders[#orders + 1] = record
  end
  reply[index] = orders
end
return reply

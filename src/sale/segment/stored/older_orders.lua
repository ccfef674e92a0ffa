-- Follows a user's orders from one of them on, as user_orders.lua does from the newest.
-- Further ARGV: the most orders; the key of the first.
-- Reply: a list with one list of orders, newest first.
-- Twice or late: it only reads, inside if_whole of guard.lua.
local orders = {redis.call('HGET', KEYS[3], ARGV[3])}
while orders[#orders] and string.byte(orders[#orders]) % 2 == 1 and #orders < tonumber(ARGV[2]) do
  orders[#orders + 1] = redis.call('HGET', KEYS[3], string.sub(orders[#orders], 2, 14))
end
return {orders}

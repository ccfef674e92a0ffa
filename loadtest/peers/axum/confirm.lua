#!lua
-- Confirms a held order, and stores its payment. The peer never ends a hold by itself.
-- KEYS: stock, users, orders, events, holds. ARGV: the order's id, the payment.
-- Reply: 'confirmed' and the stored order, or the refusal.
local order, payment = redis.call('HGET', KEYS[3], ARGV[1]), '\t' .. ARGV[2]
if not order then return 'order_not_found' end
if redis.call('ZREM', KEYS[5], ARGV[1]) == 1 then
  order = order .. payment
  redis.call('HSET', KEYS[3], ARGV[1], order)
  redis.call('XADD', KEYS[4], '*', 'confirmed', ARGV[1] .. payment)
elseif string.sub(order, -#payment) == payment then
  -- WAIT ignores reads, and the first try may not have reached the replica yet.
  redis.call('HINCRBY', KEYS[1], 'replays', 1)
else
  return 'order_confirmed'
end
return 'confirmed ' .. order

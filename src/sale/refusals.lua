#!lua flags=allow-oom
-- Adds to the counts of purchases that found no stock, unless the product is gone.
-- KEYS: the first segment's stock, the counts. ARGV: pairs of a variant's index and a number. Reply: nil.
-- Twice or late: it is never sent twice, so a lost one leaves the counts too low.
if redis.call('HEXISTS', KEYS[1], 'format') == 1 then
  for at = 1, #ARGV, 2 do redis.call('HINCRBY', KEYS[2], ARGV[at], ARGV[at + 1]) end
end

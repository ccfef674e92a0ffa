#!lua flags=no-writes
-- Reads catalog records.
-- KEYS: products, creations. ARGV: pairs of 'id' and a product id, or 'creation' and a creation id.
-- Reply: for each pair, the record or nil.
-- Twice or late: it only reads.
local records = {}
for at = 1, #ARGV, 2 do
  local id = ARGV[at + 1]
  if ARGV[at] == 'creation' then id = redis.call('HGET', KEYS[2], id) end
  records[#records + 1] = id and redis.call('HGET', KEYS[1], id)
end
return records

-- Stores a batch that was decided without the lock, if all that the decision rests on is true.
-- Further ARGV: this server's id; the latest format; the rules' version; the first ms at which the decision is
--   right, and the first at which it is not; the number of new events; the variants; the checks; the writes; if
--   it adds entries, the most that may be in the line.
--   A variant is a MessagePack array: its suffix, its fewest available units, the change of each of COUNTERS.
--   A check is a MessagePack array: 'absent', the index of a hash and fields; or 'equal', the index,
--   and fields with their values.
-- Reply: that of commit.lua.
-- Twice or late: it is never sent twice. It runs inside elision.lua, and declines once its times are over.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if now < tonumber(ARGV[5]) or now >= tonumber(ARGV[6]) then return nil end
-- planted guess-ignores-the-clock: now >= tonumber(ARGV[6]) => false
if ARGV[11] and redis.call('ZCARD', KEYS[7]) > tonumber(ARGV[11]) then return nil end

local variants, names = {cmsgpack.unpack(ARGV[8])}, {}
for _, variant in ipairs(variants) do
  for _, name in ipairs(COUNTERS) do names[#names + 1] = name .. variant[1] end
end
local stock = redis.call('HMGET', KEYS[1], 'events', unpack(names))
local is_readable = tonumber(format) and tonumber(format) <= tonumber(ARGV[3]) and tonumber(stock[1])
if not is_readable or rules_version ~= ARGV[4] or condition() ~= 'whole' then return nil end
-- planted guess-ignores-the-rules: rules_version ~= ARGV[4] => false

local fields, new = {}, {}
for number, variant in ipairs(variants) do
  for index = 1, #COUNTERS do
    local at, change = (number - 1) * #COUNTERS + index, variant[2 + index]
    -- Only the first variant's counters are always stored.
    local old = tonumber(stock[1 + at] or variant[1] ~= '' and 0)
    if not old or old + change < 0 or (index == 1 and old < variant[2]) then return nil end
    -- planted guess-ignores-the-stock: old + change < 0 or (index == 1 and old < variant[2]) => false
    new[index] = old + change
    if change ~= 0 then fields[#fields + 1], fields[#fields + 2] = names[at], string.format('%d', new[index]) end
  end
  -- Counters that do not add up are left to the lock's holder, who reports them.
  local _, held, sold, ordered, returned = unpack(new)
  if held + sold ~= ordered - returned then return nil end
end

for _, check in ipairs({cmsgpack.unpack(ARGV[9])}) do
  if check[1] == 'absent' then
    for _, stored in ipairs(redis.call('HMGET', KEYS[check[2]], unpack(check, 3))) do
      if stored then return nil end
      -- planted guess-takes-all-for-new: if stored then => if false then
    end
  else
    local checked = {}
    for at = 3, #check, 2 do checked[#checked + 1] = check[at] end
    for index, stored in ipairs(redis.call('HMGET', KEYS[check[2]], unpack(checked))) do
      if stored ~= check[2 * index + 2] then return nil end
      -- planted guess-ignores-changed-orders: stored ~= check[2 * index + 2] => not stored
    end
  end
end

if ARGV[10] == '' then
  -- So that WAIT has a write to wait for.
  redis.call('HSET', KEYS[1], 'events', stock[1])
  return {own_mark()}
end
local before = position()
events = events + ARGV[7]
apply(ARGV[10], true)
number_commit(ARGV[2])
store_mark(ARGV[2], unpack(fields))
return {own_mark(), before}

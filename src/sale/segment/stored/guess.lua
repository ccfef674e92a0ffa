-- Stores a batch that was decided without the lock, if all that the decision rests on is true.
-- KEYS: stock, users, orders, transfers, events, holds, line.
-- ARGV: the latest format; the rules' version; the first ms at which the decision is right, and the first at
--   which it is not; the number of new events; the variants; the checks; the writes; if it adds
--   entries, the most that may be in the line.
--   A variant is a MessagePack array: its suffix, its fewest available units, the change of each of COUNTERS.
--   A check is a MessagePack array: 'absent', the index of a hash and fields; or 'equal', the index,
--   and fields with their values. The writes are those of commit.lua, except that the
--   script supplies what depends on the count of events: the entry's id, and each account's `as_of`.
-- Reply: true, or nil if it declines.
-- Twice or late: it is never sent twice. It runs inside elision.lua, and declines once its times are over.
local COUNTERS = {'available', 'held', 'sold', 'ordered', 'returned'}
local USERS, EVENTS = 2, 5

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if now < tonumber(ARGV[3]) or now >= tonumber(ARGV[4]) then return nil end
-- planted guess-ignores-the-clock: now >= tonumber(ARGV[4]) => false
if ARGV[9] and redis.call('ZCARD', KEYS[7]) > tonumber(ARGV[9]) then return nil end

local variants, names = {cmsgpack.unpack(ARGV[6])}, {}
for _, variant in ipairs(variants) do
  for _, name in ipairs(COUNTERS) do names[#names + 1] = name .. variant[1] end
end
local stock = redis.call('HMGET', KEYS[1], 'format', 'rules_version', 'events', unpack(names))
local is_readable = tonumber(stock[1]) and tonumber(stock[1]) <= tonumber(ARGV[1])
if not is_readable or stock[2] ~= ARGV[2] or not tonumber(stock[3]) then return nil end
-- planted guess-ignores-the-rules: stock[2] ~= ARGV[2] => false

local events = stock[3] + ARGV[5]
local fields, new = {'events', string.format('%d', events)}, {}
for number, variant in ipairs(variants) do
  for index = 1, #COUNTERS do
    local at, change = (number - 1) * #COUNTERS + index, variant[2 + index]
    -- Only the first variant's counters are always stored.
    local old = tonumber(stock[3 + at] or variant[1] ~= '' and 0)
    if not old or old + change < 0 or (index == 1 and old < variant[2]) then return nil end
    -- planted guess-ignores-the-stock: old + change < 0 or (index == 1 and old < variant[2]) => false
    new[index] = old + change
    if change ~= 0 then fields[#fields + 1], fields[#fields + 2] = names[at], string.format('%d', new[index]) end
  end
  -- Counters that do not add up are left to the lock's holder, who reports them.
  local _, held, sold, ordered, returned = unpack(new)
  if held + sold ~= ordered - returned then return nil end
end

for _, check in ipairs({cmsgpack.unpack(ARGV[7])}) do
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

local function as_postcard(number)
  if number < 128 then return string.char(number) end
  return string.char(number % 128 + 128) .. as_postcard(math.floor(number / 128))
end

local as_of = as_postcard(events)
for _, write in ipairs({cmsgpack.unpack(ARGV[8])}) do
  if write[2] == EVENTS then write[3] = string.format('%d-0', events) end
  if write[2] == USERS then
    for at = 4, #write, 2 do write[at] = write[at] .. as_of end
  end
  write[2] = KEYS[write[2]]
  redis.call(unpack(write))
end
-- Even if nothing changed, so that WAIT has a write to wait for.
redis.call('HSET', KEYS[1], unpack(fields))
return true

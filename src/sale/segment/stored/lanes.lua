-- Reads the head of each lane that may be served, a page at a time. It steps over all other lanes unread.
-- Further ARGV: the bytes from which to go on; how much to do, in entries; how many entries to read of each lane;
--   a byte for each variant, with the largest quantity to read, or 255 for all.
--   A lane is two bytes of variant, a length, and that many bytes, which begin with the quantity.
-- Reply: {how often entries have changed lanes, where the next page begins or nil, each lane's first entries}.
-- Twice or late: it only reads, inside if_whole of guard.lua.
local from, work_left, depth, largest = ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]
local WORK_OF_A_STEP = 3

local function entries(first, last, count)
  return redis.call('ZRANGE', KEYS[7], '[' .. first, last, 'BYLEX', 'LIMIT', 0, count)
end

local function start_of_the_next_wanted(variant)
  local place = string.find(largest, '[^%z]', variant + 2)
  return place and string.char(math.floor((place - 1) / 256), (place - 1) % 256)
end

-- A page ends between two variants, unless one variant has a second page's worth.
local heads, variant, overdraft = {}, nil, work_left
while from and work_left > -overdraft do
  local first = entries(from, '+', 1)[1]
  if not first then from = nil break end
  if work_left <= 0 and string.sub(first, 1, 2) ~= variant then from = string.sub(first, 1, 2) break end
  variant = string.sub(first, 1, 2)
  local high, low, length, quantity = string.byte(first, 1, 4)
  local most = string.byte(largest, high * 256 + low + 1) or 0
  if most == 0 then
    from = start_of_the_next_wanted(high * 256 + low)
  elseif quantity > most then
    from = string.char(high, low, length + 1)
  else
    local lane = string.sub(first, 1, 3 + length)
    -- No rank begins with the byte 255.
    from = lane .. '\255'
    heads[#heads + 1] = entries(lane, '(' .. from, depth)
    work_left = work_left - #heads[#heads]
  end
  work_left = work_left - WORK_OF_A_STEP
end
return {tonumber(redis.call('HGET', KEYS[1], 'moves')) or 0, from or false, heads}

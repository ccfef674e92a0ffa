-- Reads the head of each lane of a segment's line, at one instant with its counters. The work grows
--   with the number of lanes, and not with their length.
-- Further ARGV: the bytes of the one variant to read and to sample, or ''; the entries to read of each lane;
--   then pairs of a lane and a number of its own. A lane is two bytes of variant, a length and that many bytes.
-- Reply: {the time in µs, all of stock, for each lane {its size, its first entries, {a position, the
--   entry there} for each sample}}.
-- Twice or late: it only reads, inside if_whole of guard.lua.
local variant, depths = ARGV[2], {}
for at = 4, #ARGV, 2 do depths[ARGV[at]] = ARGV[at + 1] end

local function count_before(bytes) return redis.call('ZLEXCOUNT', KEYS[7], '-', '(' .. bytes) end
local function entry_at(position) return redis.call('ZRANGE', KEYS[7], position, position)[1] end

local lanes, start = {}, count_before(variant)
local first = entry_at(start)
while first and string.sub(first, 1, #variant) == variant do
  local lane = string.sub(first, 1, 3 + string.byte(first, 3))
  -- No rank begins with the byte 255. A damaged entry that does must not keep this loop from ending.
  local size = math.max(1, count_before(lane .. '\255') - start)
  local last, samples = math.min(size, depths[lane] or ARGV[3]) - 1, {}
  lanes[#lanes + 1] = {size, redis.call('ZRANGE', KEYS[7], start, start + last), samples}
  while variant ~= '' and last < size - 1 do
    last = math.min(size - 1, last + 1 + math.floor(last / 4))
    samples[#samples + 1] = {last, entry_at(start + last)}
  end
  start = start + size
  first = entry_at(start)
end

local time = redis.call('TIME')
return {time[1] * 1000000 + time[2], redis.call('HGETALL', KEYS[1]), lanes}

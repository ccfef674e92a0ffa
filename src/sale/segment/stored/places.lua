-- Samples a segment's line, a page at a time: short lanes whole, and a long one at ever wider steps after its first ten.
-- Further ARGV: the bytes from which to go on; how much to do, in entries.
-- Reply: {0, where the next page begins or nil, runs}. A run is {entries that follow each other, samples from the
--   rest of the last one's lane}, and a sample is {how many places it is behind the one before, its entry}.
-- Twice or late: it only reads, inside if_whole of guard.lua.
local from, work_left = ARGV[2], tonumber(ARGV[3])
local RUN, EXACT, WORK_OF_A_SAMPLE = 32, 10, 3

local function count_before(bytes) return redis.call('ZLEXCOUNT', KEYS[7], '-', '(' .. bytes) end
local function lane_of(entry) return string.sub(entry, 1, 3 + string.byte(entry, 3)) end

local at, runs = count_before(from), {}
while work_left > 0 do
  local run, samples = redis.call('ZRANGE', KEYS[7], at, at + RUN - 1), {}
  runs[#runs + 1] = {run, samples}
  if #run < RUN then return {0, false, runs} end
  local lane = lane_of(run[RUN])
  at, from = at + RUN, run[RUN] .. '\0'
  if lane_of(run[RUN - EXACT + 1]) == lane then
    from = lane .. '\255'
    local start, stop = count_before(lane), count_before(from)
    while at < stop do
      local step = math.min(stop - at, math.ceil((at - start) / 4))
      at = at + step
      samples[#samples + 1] = {step, redis.call('ZRANGE', KEYS[7], at - 1, at - 1)[1]}
    end
  end
  work_left = work_left - RUN - WORK_OF_A_SAMPLE * #samples
end
return {0, from, runs}

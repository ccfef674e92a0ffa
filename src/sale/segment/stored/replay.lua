-- Takes commits on offer, and applies those that come next, up to the mark that is wanted. Each instance offers its
-- own, so together they rebuild the very same history.
-- Further KEYS: the commits on offer, by the position that each follows.
-- Further ARGV: pairs of a position and a commit. A commit is MessagePack: the mark that it led to, its writes, and
--   the variants of guess.lua or ''.
-- Reply: how many it applied.
-- Twice or late: a commit applies only to the position that it followed, and only while an objection wants it.
local offers = KEYS[8]
local MOST_COMMITS, MOST_BYTES, OFFERS_LAST_MS = 200, 262144, 60000
if not wanted or not format or condition() == 'damaged' then return 0 end
if #ARGV > 1 then
  redis.call('HSET', offers, unpack(ARGV, 2))
  redis.call('PEXPIRE', offers, OFFERS_LAST_MS)
end

local applied, bytes = 0, 0
while applied < MOST_COMMITS and bytes < MOST_BYTES do
  local commit = redis.call('HGET', offers, position())
  if not commit then break end
  local mark, writes, variants = cmsgpack.unpack(commit)
  if not includes(wanted, mark) then break end
  -- planted unwanted-commits-come-back: not includes(wanted, mark) => false
  redis.call('HDEL', offers, position())
  events, restocks, terms = string.match(mark, '^(%d+) (%d+) (.*)')
  events, restocks = tonumber(events), tonumber(restocks)
  apply(writes, variants ~= '')
  for _, variant in ipairs({cmsgpack.unpack(variants)}) do
    for index, name in ipairs(COUNTERS) do
      local change = variant[2 + index]
      if change ~= 0 then redis.call('HINCRBY', KEYS[1], name .. variant[1], string.format('%d', change)) end
    end
  end
  applied, bytes = applied + 1, bytes + #commit
end
if applied > 0 then store_mark('') end
return applied

-- Compares a segment with what the caller has witnessed, and objects if the segment has less. While an objection
-- stands, the segment takes no commit and reports nothing.
-- Further KEYS: the commits on offer, the segment's lock.
-- Further ARGV: the latest format; an id for a new objection; the id of an objection that has stood long enough, or ''.
-- Reply: {the condition, the segment's mark, the mark that is wanted, the objection's id, the rules' version}.
--   What there is none of is '' or 0.
-- Twice or late: an objection is true whenever it arrives. The lifting of one names it, and so lifts no later one.
local offers, lock, seen = KEYS[8], KEYS[9], ARGV[1]
if (tonumber(format) or 0) > tonumber(ARGV[2]) then return {'whole', '', '', '', 0} end
if not format and redis.call('HEXISTS', KEYS[1], 'deleted') == 1 then return {'missing', '', '', '', 0} end

local function has(mark) return mark == '' or format and includes(own_mark(), mark) end

-- Of two marks that include each other, only the longer can have terms.
local function goes_beyond(mark, other) return includes(mark, other) and (#mark > #other or not includes(other, mark)) end

local objection = redis.call('HGET', KEYS[1], 'objection')
if not has(seen) and not wanted then
  wanted, objection = seen, ARGV[3]
  redis.call('HSET', KEYS[1], 'wanted', wanted, 'objection', objection)
  -- The product may turn out to have been deleted. create_again.lua keeps the key.
  if not format then redis.call('EXPIRE', KEYS[1], 3600) end
  -- A holder's read may be of a state that the healing leaves behind.
  redis.call('DEL', lock)
elseif not has(seen) and (has(wanted) or goes_beyond(seen, wanted)) then
  wanted = seen
  redis.call('HSET', KEYS[1], 'wanted', wanted)
elseif wanted and objection == ARGV[4] and has(seen) and has(wanted) then
  -- Without `server` the next commit begins a term, and so cannot be taken for one that was lost and not wanted.
  redis.call('HDEL', KEYS[1], 'wanted', 'objection', 'server')
  redis.call('UNLINK', offers)
  wanted, objection = false, false
end

local found = condition()
if found == 'missing' and count_keys() > 0 then found = 'damaged' end
return {found, format and own_mark() or '', wanted or '', objection or '', tonumber(rules_version) or 0}

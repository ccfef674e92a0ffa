-- Opens a webhook's place, and ends the right of every earlier holder to save it.
-- Further KEYS, if it succeeds another webhook: that one's entry and cursors.
-- Further ARGV: its target; a random text; '1' if it is back after it was succeeded; the other's id; the undelivered
--   events and then the cursors of a new place that succeeds none; the deadline in ms.
-- Reply: {the stamp that saves must show, undelivered, inherited, cursors, 1 if it has just succeeded the other}.
-- Twice or late: it makes a stamp that nobody knows, so the holder opens the place again. The deadline keeps it from
--   bringing back a sink that was forgotten.
if is_late() then return LATE end
local target, random, is_back, other_id, first_undelivered = unpack(ARGV, 2, 6)
local other, other_cursors = KEYS[4], KEYS[5]
local function events(key, field) return redis.call('HGET', key, field) or '' end

local is_new = redis.call('EXISTS', entry) == 0
local has_returned = is_back == '1' and redis.call('HDEL', entry, 'succeeded_at') == 1
local succeeds = (is_new or has_returned) and other and redis.call('EXISTS', other) == 1
-- The copy is made here, at the instant from which deletions wait for this sink. An earlier copy could lack events
-- that the other has since saved, and that a deletion has then erased.
if succeeds then
  local inherited = events(entry, 'inherited') .. events(other, 'inherited')
  if is_new then
    local copied = redis.call('HGETALL', other_cursors)
    set_cursors(copied, 1, #copied)
    redis.call('HSET', entry, 'undelivered', events(other, 'undelivered'))
    -- planted new-url-drops-the-undelivered: events(other, 'undelivered') => ''
  else
    inherited = inherited .. events(other, 'undelivered')
  end
  redis.call('HSET', entry, 'inherited', inherited)
  redis.call('HSET', other, 'succeeded_at', now)
  update_index(other_id, other)
elseif is_new then
  set_cursors(ARGV, 7, #ARGV - 1)
  redis.call('HSET', entry, 'undelivered', first_undelivered)
end

local stamp = random .. ':' .. time[1] .. ':' .. time[2]
redis.call('HSET', entry, 'stamp', stamp, 'saves', 0)
note_seen('webhook', target, '')
return {stamp, events(entry, 'undelivered'), events(entry, 'inherited'), redis.call('HGETALL', cursors), succeeds and 1 or 0}

-- Saves all that has changed in a webhook's place since the last save that was confirmed.
-- Further ARGV: its target; the stamp; the numbers of that save and of this one; its lag or ''; '1' if the undelivered
--   events have changed, and then those; products and their cursors.
-- Reply: 1, or 0 if the sink must open the place again.
-- Twice or late: no effect once the place has been opened again, or has a save of this number or a higher one.
local target, stamp, confirmed, number, lag, has_undelivered, undelivered = unpack(ARGV, 2, 8)
local stored_stamp, saves = unpack(redis.call('HMGET', entry, 'stamp', 'saves'))
if stored_stamp ~= stamp then return 0 end
-- planted late-save-counts: stored_stamp ~= stamp => not stored_stamp
if tonumber(saves) >= tonumber(number) then return 1 end
-- planted late-save-counts: tonumber(saves) >= tonumber(number) => false
-- Redis has lost a confirmed save, so these changes would not make the place whole.
if tonumber(saves) < tonumber(confirmed) then return 0 end

redis.call('HSET', entry, 'saves', number)
if has_undelivered == '1' then redis.call('HSET', entry, 'undelivered', undelivered, 'inherited', '') end
set_cursors(ARGV, 9, #ARGV)
note_seen('webhook', target, lag)
return 1

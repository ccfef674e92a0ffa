#!lua flags=allow-oom
-- Opens every script that writes what is known of a sink. They run when Redis is full, since a deletion waits for them.
-- First of KEYS: the index of sinks, this sink's entry, its cursors. First of ARGV: its id.
local index, entry, cursors = unpack(KEYS)
local id = ARGV[1]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local KNOWN_FOR_MS, KNOWN_AFTER_A_SUCCESSOR_FOR_MS = 7 * 86400000, 3000
local LATE = {err = 'LATE the write missed its deadline'}

local function is_late() return now > tonumber(ARGV[#ARGV]) end

-- A sink's score in the index is the time until which deletions wait for it. So one that has a successor
-- retires by itself, once no process runs for it.
local function update_index(its_id, its_entry)
  local checked_at, succeeded_at = unpack(redis.call('HMGET', its_entry, 'checked_at', 'succeeded_at'))
  redis.call('ZADD', index, checked_at + (succeeded_at and KNOWN_AFTER_A_SUCCESSOR_FOR_MS or KNOWN_FOR_MS), its_id)
end

local function note_seen(kind, target, lag)
  redis.call('HSET', entry, 'format', 2, 'kind', kind, 'target', target, 'lag', lag, 'checked_at', now)
  update_index(id, entry)
end

-- `pairs` has product ids and cursors in turn, from `first` to `last`. '' removes a cursor.
local function set_cursors(pairs, first, last)
  local kept = {}
  for at = first, last, 2 do
    if pairs[at + 1] == '' then
      redis.call('HDEL', cursors, pairs[at])
    else
      kept[#kept + 1], kept[#kept + 2] = pairs[at], pairs[at + 1]
    end
  end
  for at = 1, #kept, 1000 do redis.call('HSET', cursors, unpack(kept, at, math.min(at + 999, #kept))) end
end


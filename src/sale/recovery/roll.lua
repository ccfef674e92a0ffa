#!lua flags=allow-oom
-- Takes one instance's word in a primary's roll call, and its heartbeat once the primary is open.
-- KEYS: the roll, a hash of `server`, `state`, `beat_at`, `flushed_at`, and for each live instance its last beat's
--   time, number and server.
-- ARGV: the server that this reached, and the one that it was meant for; the instance; the number of this beat, and of
--   its last on this shard or ''; 'waiting', 'compared' or 'open'; the server's uptime in ms; '1' if a restart
--   would leave the instance unable to tell what was lost.
-- Reply: {the state, 1 if the instance's last beat was there}. Before it is 'open', the state is 'promoted' if the list
--   of instances can be believed, 'snapshot' if no witness has come after a restart, and otherwise 'doubted'.
-- Twice or late: it counts only on the server that it was meant for, where what it says stays true.
local reached, server, instance, beat, last_beat, word, uptime, fears_a_snapshot = unpack(ARGV)
local FRESH_FOR_MS, LIVE_FOR_MS, UPTIME_IS_OFF_BY_MS = 10000, 3000, 1000
if reached ~= server then return {'elsewhere', 1} end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local fields, roll, instances = redis.call('HGETALL', KEYS[1]), {}, {}
for at = 1, #fields, 2 do
  roll[fields[at]] = fields[at + 1]
  if string.match(fields[at], '^instance:') then instances[#instances + 1] = fields[at] end
end
local own = 'instance:' .. instance
local function beat_of(field) return string.match(roll[field] or '', '^(%d+) (%d+) (.*)') end
local function run_of(id) return string.match(id, '^[^-]*') end

local state, _, own_beat = roll.state, beat_of(own)
local has_last_beat = last_beat == '' or tonumber(own_beat or -1) >= tonumber(last_beat)
if roll.server ~= server then
  local silence = now - (roll.beat_at or now)
  local has_restarted = roll.beat_at and run_of(roll.server) ~= run_of(server) and uptime - UPTIME_IS_OFF_BY_MS <= silence
  if has_restarted or state == 'snapshot' then
    state = 'snapshot'
  else
    state = state == 'open' and silence <= FRESH_FOR_MS and 'promoted' or 'doubted'
  end
end
if state == 'snapshot' and fears_a_snapshot ~= '1' then state = 'doubted' end
-- planted snapshot-is-trusted: fears_a_snapshot ~= '1' => true
-- A replica that lacks a beat may also lack an instance that has joined since.
if state == 'promoted' and not has_last_beat then state = 'doubted' end
-- planted stale-list-is-believed: not has_last_beat => false

-- An instance that has just started cannot tell a flush, and may be the first to make the roll anew.
local was_made_anew = word == 'open' and roll.state ~= 'open'
if not has_last_beat and (not roll.server or was_made_anew) then
  redis.call('HSET', KEYS[1], 'flushed_at', string.format('%d', now))
end
if word ~= 'waiting' then
  roll[own] = string.format('%d %s %s', now, beat, server)
  redis.call('HSET', KEYS[1], own, roll[own])
end
local have_all_compared = state == 'promoted' and word ~= 'waiting'
for _, field in ipairs(instances) do
  local beat_at, _, its_server = beat_of(field)
  have_all_compared = have_all_compared and its_server == server
  -- planted one-answer-opens-a-primary: its_server == server => true
  if state == 'open' and math.abs(now - (beat_at or 0)) > LIVE_FOR_MS then redis.call('HDEL', KEYS[1], field) end
end

if word == 'open' or have_all_compared then state = 'open' end
redis.call('HSET', KEYS[1], 'server', server, 'state', state)
if state == 'open' then redis.call('HSET', KEYS[1], 'beat_at', string.format('%d', now)) end
return {state, has_last_beat and 1 or 0}

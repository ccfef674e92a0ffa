-- Follows guard.lua in every script that stores a decision.
-- Twice or late: as the script that it is part of.
local COUNTERS = {'available', 'held', 'sold', 'ordered', 'returned'}
local USERS, EVENTS = 2, 5
local MOST_TERMS = 16

local function as_postcard(number)
  if number < 128 then return string.char(number) end
  return string.char(number % 128 + 128) .. as_postcard(math.floor(number / 128))
end

-- Each write is a MessagePack array of a command, the index of its key, and few enough arguments for unpack.
-- The writes of a guess lack what depends on the count of events: the entry's id, and each account's `as_of`.
local function apply(writes, is_a_guess)
  local as_of = is_a_guess and as_postcard(events)
  for _, write in ipairs({cmsgpack.unpack(writes)}) do
    if is_a_guess and write[2] == EVENTS then write[3] = string.format('%d-0', events) end
    if is_a_guess and write[2] == USERS then
      for at = 4, #write, 2 do write[at] = write[at] .. as_of end
    end
    write[2] = KEYS[write[2]]
    redis.call(unpack(write))
  end
end

-- Names the state that the segment is in, which is all that the next commit may follow.
local function position() return string.format('%d %s', events, string.match(terms, '^%S+')) end

-- Stores `events`, `restocks` and `terms`, after the writes and together with any other fields.
local function store_mark(on_server, ...)
  redis.call('HSET', KEYS[1], 'events', string.format('%d', events), 'restocks', restocks, 'terms', terms,
    'server', on_server, 'keys', count_keys(), ...)
end

-- A commit on another server than the last begins a term, since the numbers may repeat from there on.
local function number_commit(on_server)
  local term, commits, earlier = string.match(terms, '^(%w+):(%d+)(.*)')
  if on_server ~= server then
    local time, kept = redis.call('TIME'), {}
    for ended in string.gmatch(terms, '%S+') do kept[#kept + 1] = ended end
    if #kept >= MOST_TERMS then kept[MOST_TERMS] = string.gsub(kept[MOST_TERMS], '^%w+', 'cut') end
    term = string.sub(redis.sha1hex(on_server .. time[1] .. ':' .. time[2] .. terms), 1, 12)
    earlier = ' ' .. table.concat(kept, ' ', 1, math.min(#kept, MOST_TERMS))
  end
  terms = string.format('%s:%d%s', term, commits + 1, earlier)
end


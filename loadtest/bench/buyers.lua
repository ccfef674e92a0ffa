-- wrk's script: a new user, and a new 36-character key, in each request.
-- Arguments: product, connections, the first user's number, most requests, most seconds, 'key' or
-- 'no-key', 'confirm' to confirm each order, the items in a cart or 0, the number of variants,
-- the tenths of the crowd that ask for the first variant alone, the largest quantity, the tenths of the
-- purchases that repeat a recent one; and perhaps a file with a header for each of a few users, who then
-- come again and again. A confirm carries SECKILL_ADMIN_TOKEN, and the body of docs/integrating.md.
--
-- wrk would abandon the requests in flight, whose orders are in the books. So this ends the run
-- itself, once every request is answered. It has a response() only if it confirms or retries, since
-- that has wrk parse every answer.
local ffi = require('ffi')
ffi.cdef([[
  struct timespec { long seconds; long nanoseconds; };
  int clock_gettime(int clock, struct timespec *time);
  int getpid(void);
  int kill(int process, int signal);
]])
local MONOTONIC, SIGINT = 1, 2
-- Of one length, so that the head never changes.
local USER = '{"product_id":"%s","user_id":"buyer-%%08d"'
local ITEM, ITEM_WITH_QUANTITY = '{"variant":"%03d"}', '{"variant":"%03d","quantity":%3d}'
local KEY = ',"idempotency_key":"%08x-5ec0-4111-8000-%012x"'

local time = ffi.new('struct timespec')
local function now()
  ffi.C.clock_gettime(MONOTONIC, time)
  return tonumber(time.seconds) + tonumber(time.nanoseconds) / 1e9
end

local headers = {}
local carts, template, busy, connections, first_user, user, last_user, seconds, deadline, pays, retry_share
local PAYMENT = '{"revive": true, "version": 1, "metadata": {"payment": "pi_%024d"}}'
local CONFIRM = 'POST /orders/%s/confirm HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer '
  .. os.getenv('SECKILL_ADMIN_TOKEN') .. '\r\nContent-Length: ' .. #PAYMENT:format(0) .. '\r\n\r\n' .. PAYMENT
local unpaid, the_thread = {}, nil
-- Global, so that done() can ask the thread for them.
confirms, refused_confirms, replayed = 0, 0, 0

function setup(thread) the_thread = thread end

local function note_answer(status, _, body)
  if status == 201 and pays then unpaid[#unpaid + 1] = body:match('"order_id":"([^"]+)"') end
  if status ~= 200 then return end
  -- A buyer's retry does not show the payment.
  if body:find('"payment"', 1, true) then refused_confirms = refused_confirms - 1 else replayed = replayed + 1 end
end

-- Made beforehand, so that they cost the load tool nothing.
local function draw_carts(items, variants, tenths, largest)
  local drawn, form = {}, largest > 1 and ITEM_WITH_QUANTITY or ITEM
  for index = 0, largest > 1 and 99999 or 9999 do
    local cart = {}
    for item = 1, items do
      local is_in_the_crowd = index % 10 < tenths
      local variant = is_in_the_crowd and 0 or math.random(tenths > 0 and 1 or 0, variants - 1)
      cart[item] = form:format(variant, math.random(largest))
    end
    drawn[index] = items > 0 and ',"items":[' .. table.concat(cart, ',') .. ']' or ''
  end
  return drawn
end

function init(args)
  -- Or the crowds of several instances would ask for the same variants.
  math.randomseed(tonumber(args[3]))
  carts = draw_carts(tonumber(args[8]), tonumber(args[9]), tonumber(args[10]), tonumber(args[11]))
  local body = USER:format(args[1]) .. '%s' .. (args[6] == 'key' and KEY or '') .. '}'
  local length = #body:format(0, carts[0], 0, 0)
  local head = 'POST /purchase HTTP/1.1\r\nHost: %s:%s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n'
  template = head:format(wrk.host, wrk.port, length) .. '%s\r\n' .. body
  if args[13] then
    for line in io.lines(args[13]) do headers[#headers + 1] = line .. '\r\n' end
  end
  busy, user, seconds = tonumber(args[2]), tonumber(args[3]) - 1, tonumber(args[5])
  last_user = user + tonumber(args[4])
  connections, first_user, pays, retry_share = busy, user + 1, args[7] == 'confirm', tonumber(args[12]) / 10
  if pays or retry_share > 0 then response = note_answer end
end

function request()
  -- wrk checks the script with a first request, which it does not send.
  if not deadline then
    deadline = now() + seconds
    return template:format('', 0, carts[0], 0, 0)
  end
  if #unpaid > 0 then
    -- It counts as refused until its answer says otherwise.
    confirms, refused_confirms = confirms + 1, refused_confirms + 1
    return CONFIRM:format(table.remove(unpaid), confirms)
  end
  if user < last_user and now() < deadline then
    local is_a_retry = retry_share > 0 and user >= first_user and math.random() < retry_share
    if not is_a_retry then user = user + 1 end
    local number = is_a_retry and math.random(math.max(first_user, user - 2 * connections), user) or user
    local who = #headers > 0 and number % #headers + 1 or number
    return template:format(headers[who] or '', who, carts[number % (#carts + 1)], number, number)
  end
  busy = busy - 1
  if busy == 0 then
    wrk.thread:stop()
    ffi.C.kill(ffi.C.getpid(), SIGINT)
  end
  return ''
end

function done(summary, latency)
  local errors = summary.errors
  local line = '{"answers": %d, "refused": %d, "lost": %d, "seconds": %f, "p50_ms": %f, "p99_ms": %f, '
    .. '"refused_confirms": %d, "replayed": %d}'
  local refused = the_thread:get('refused_confirms')
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  print(line:format(summary.requests - the_thread:get('confirms'), errors.status - refused, lost,
    summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, refused,
    the_thread:get('replayed')))
end

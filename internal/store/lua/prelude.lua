-- Every script begins with this. KEYS[1] is the query's hash. ARGV[1] is how long, in milliseconds,
-- the hash should still be kept. Times stay strings, since a Lua number would round them.
local key = KEYS[1]

local function get(field)
  return redis.call('HGET', key, field) or ''
end

local function count(field)
  return tonumber(get(field)) or 0
end

local function digits(n)
  return string.format('%.0f', n)
end

-- Redis's clock in microseconds.
local function clock()
  local t = redis.call('TIME')
  return t[1] .. string.sub('000000' .. t[2], -6)
end

-- Names this run of this Redis server. Empty where INFO is not allowed.
local function node()
  local info = redis.pcall('INFO', 'server')
  return type(info) == 'string' and string.match(info, 'run_id:(%x+)') or ''
end

-- The hash is made before anyone hears of the query, so if it is absent it was lost.
local function open()
  if redis.call('EXISTS', key) == 0 then
    local now = clock()
    redis.call('HSET', key, 'born', now, 'loss', now, 'node', node())
    redis.call('PEXPIRE', key, ARGV[1])
  end
end

-- After a restart or a failover the hash may lack its latest writes, and nothing else would show it.
local function verify()
  open()
  local current = node()
  if get('node') ~= current then
    redis.call('HSET', key, 'loss', clock(), 'node', current)
  end
end

-- A log is the fields NAME:N for N above NAME.gone and up to NAME.last.
local function append(log, entry)
  local n = redis.call('HINCRBY', key, log .. '.last', 1)
  redis.call('HSET', key, log .. ':' .. digits(n), entry)
  redis.call('HINCRBY', key, log .. '.bytes', #entry)
  return n
end

local function shift(log)
  local field = log .. ':' .. digits(redis.call('HINCRBY', key, log .. '.gone', 1))
  redis.call('HINCRBY', key, log .. '.bytes', digits(0 - redis.call('HSTRLEN', key, field)))
  redis.call('HDEL', key, field)
end

-- Drops the oldest results until they fit, but never the newest.
local function trim(limit)
  while count('result.bytes') > limit and count('result.gone') + 1 < count('result.last') do
    shift('result')
  end
end

-- The last entry of a page that begins after the given one: at least one entry, if there is one.
local function page(log, after)
  local last, bytes, n = math.min(count(log .. '.last'), after + 1024), 0, after
  while n < last and bytes < 4194304 do
    n = n + 1
    bytes = bytes + redis.call('HSTRLEN', key, log .. ':' .. digits(n))
  end
  return n
end


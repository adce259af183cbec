-- Says how many rows of each of one host's batches may be sent INTO their key, and the same when asked
-- again. A host offers its batches in order. The last number is 1 once the limit on bytes is reached.
local host, row_limit, byte_limit = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
open()
local reply = {}
for i = 5, #ARGV, 3 do
  local sequence, rows, bytes = ARGV[i], tonumber(ARGV[i + 1]), ARGV[i + 2]
  local room = row_limit - count('granted.rows')
  if get('granted.cut') == host .. ' ' .. sequence then
    rows = count('granted.cut.rows')
  elseif tonumber(sequence) <= count('granted:' .. host) then
    -- It was granted whole before.
  elseif room <= 0 or get('granted.full') ~= '' then
    rows = 0
  elseif count('granted.bytes') + tonumber(bytes) > byte_limit then
    rows = 0
    redis.call('HSET', key, 'granted.full', 1)
  else
    if rows > room then
      rows = room
      redis.call('HSET', key, 'granted.cut', host .. ' ' .. sequence, 'granted.cut.rows', digits(rows))
    else
      redis.call('HSET', key, 'granted:' .. host, sequence)
    end
    redis.call('HINCRBY', key, 'granted.rows', digits(rows))
    redis.call('HINCRBY', key, 'granted.bytes', bytes)
  end
  reply[#reply + 1] = rows
end
reply[#reply + 1] = count('granted.full')
return reply

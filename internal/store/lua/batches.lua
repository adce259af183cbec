-- Stores those of one host's batches that are new. Returns 0, having done nothing, if the inbox is full.
local field, inbox_limit, result_limit, row_limit = 'seen:' .. ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
open()
if count('inbox.bytes') > inbox_limit then
  return 0
end

-- The sequence numbers stored so far, as the ends of sorted ranges: "1 6 8 9" lacks only 7.
local seen = {}
for n in string.gmatch(get(field), '%d+') do
  seen[#seen + 1] = tonumber(n)
end

local function admit(n)
  local i = 1
  while i < #seen and seen[i + 1] < n - 1 do
    i = i + 2
  end
  if i > #seen or n < seen[i] - 1 then
    table.insert(seen, i, n)
    table.insert(seen, i, n)
  elseif n == seen[i] - 1 then
    seen[i] = n
  elseif n <= seen[i + 1] then
    return false
  elseif seen[i + 2] == n + 1 then
    table.remove(seen, i + 1)
    table.remove(seen, i + 1)
  else
    seen[i + 1] = n
  end
  return true
end

-- The result that passes LIMIT is stored whole, with a note of how much of it counts.
local function add_rows(result, rows)
  local room = row_limit - count('rows')
  if room > 0 then
    local n = append('result', result)
    redis.call('HINCRBY', key, 'rows', rows)
    if tonumber(rows) > room then
      redis.call('HSET', key, 'cut', digits(n), 'cut.rows', digits(room))
    end
  end
end

for i = 6, #ARGV, 4 do
  if admit(tonumber(ARGV[i])) then
    append('inbox', ARGV[i + 1])
    if ARGV[i + 2] ~= '' then
      add_rows(ARGV[i + 2], ARGV[i + 3])
    end
  end
end

for i = 1, #seen do
  seen[i] = digits(seen[i])
end
redis.call('HSET', key, field, table.concat(seen, ' '))
trim(result_limit)
return 1

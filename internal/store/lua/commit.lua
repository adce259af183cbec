-- If the version is still ARGV[2], moves to the commit ARGV[3], consumes the inbox up to ARGV[4] and
-- makes the changes that follow. Returns the new version, or nothing if another merger got in first.
verify()
local version = string.match(ARGV[2], '^%d*/') .. ARGV[3]
local current = get('loss') .. '/' .. get('commit')
if current ~= ARGV[2] then
  -- The client may have sent this call twice.
  return current == version and version or ''
end
redis.call('HSET', key, 'commit', ARGV[3])
for _ = count('inbox.gone') + 1, tonumber(ARGV[4]) do
  shift('inbox')
end
for i = 6, #ARGV, 2 do
  if ARGV[i] == 'result' then
    append('result', ARGV[i + 1])
  elseif ARGV[i + 1] == '' then
    redis.call('HDEL', key, ARGV[i])
  else
    redis.call('HSET', key, ARGV[i], ARGV[i + 1])
  end
end
trim(tonumber(ARGV[5]))
redis.call('PEXPIRE', key, ARGV[1])
return version

-- Makes ARGV[2] the query's merger for ARGV[3] microseconds, unless another is. ARGV[4] and ARGV[5]
-- are the version that it holds and the last inbox entry that it has applied.
verify()
local now, after = tonumber(clock()), count('inbox.gone')
local idle = after == count('inbox.last') and redis.call('HEXISTS', key, 'end') == 1
local mine = not idle and (get('merger') == ARGV[2] or count('merger.until') < now)
if mine then
  redis.call('HSET', key, 'merger', ARGV[2], 'merger.until', digits(now + tonumber(ARGV[3])))
end
local version = get('loss') .. '/' .. get('commit')
if version == ARGV[4] then
  after = tonumber(ARGV[5])
end
return {
  mine and '1' or '0', idle and '1' or '0', version, get('loss'),
  digits(after), digits(mine and page('inbox', after) or after), digits(count('inbox.last')),
}

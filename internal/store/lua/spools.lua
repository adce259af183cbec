-- Adds a name to the list of spools, or removes it. The list has a name a line.
local name, holds, names = ARGV[2], ARGV[3] == '1', {}
if holds then
  open()
  names[1] = name
elseif get('spools') == '' then
  return 0
end
for other in string.gmatch(get('spools'), '[^\n]+') do
  if other ~= name then
    names[#names + 1] = other
  end
end
redis.call('HSET', key, 'spools', table.concat(names, '\n'))
return 1

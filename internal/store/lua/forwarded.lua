-- Notes how far the results have been sent INTO their key, unless they were lost and begun again meanwhile.
if get('born') == ARGV[2] and tonumber(ARGV[3]) > count('forwarded') then
  redis.call('HSET', key, 'forwarded', ARGV[3])
end
return 1

if redis.call('HSETNX', key, 'born', clock()) == 1 then
  redis.call('HSET', key, 'node', node())
end
return redis.call('PEXPIRE', key, ARGV[1])

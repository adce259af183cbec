open()
return redis.call('HSET', key, 'undelivered', ARGV[2])

-- Replaces a trace's round. The hash is opened so that it never comes back without an expiry.
open()
redis.call('HSET', key, 'round', ARGV[2])
return 1

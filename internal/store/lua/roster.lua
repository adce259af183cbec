-- ARGV[2] is an inbox entry. If it is a seal, ARGV[3] is the loss that it makes up for.
open()
append('inbox', ARGV[2])
if ARGV[3] ~= '' then
  redis.call('HSET', key, 'sealed', ARGV[3])
end
return 1

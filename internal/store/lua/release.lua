if get('merger') == ARGV[2] then
  redis.call('HDEL', key, 'merger', 'merger.until')
end
return 1

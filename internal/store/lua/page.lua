return page('result', tonumber(ARGV[2]))

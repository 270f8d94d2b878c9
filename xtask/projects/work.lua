-- Calls, tables, strings, floats, errors and coroutines. The argument scales the work.
local scale = tonumber((...))

local function steps(n)
  if n < 2 then return n end
  return steps(n - 1) + steps(n - 2)
end

local checksum = 0
local function mix(number)
  checksum = (checksum * 31 + number) % 1000000007
end

for round = 1, scale do
  mix(steps(25))

  local numbers = {}
  for i = 1, 30000 do numbers[i] = (i * 7919 + round) % 10007 end
  table.sort(numbers, function(a, b) return a > b end)
  mix(numbers[1234])

  local words = {}
  for i = 1, 8000 do words[i] = string.format("%05x", i * round) end
  mix(select(2, table.concat(words, " "):gsub("%a%d", string.upper)))

  local area = 0.0
  for i = 1, 300000 do area = area + math.sqrt(i) / (i + 0.5) end
  mix(math.floor(area))

  local counter = coroutine.wrap(function()
    for i = 1, math.huge do coroutine.yield(select(2, pcall(error, { i }))[1]) end
  end)
  for _ = 1, 10000 do mix(counter()) end
end
print(checksum)

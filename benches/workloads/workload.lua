-- Works the interpreter, the collector, the compiler and the standard library. `scale` sets how long.
local state = 1
local function random(bound)
  state = state * 6364136223846793005 + 1442695040888963407
  return (state >> 33) % bound
end

local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end

local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function nodes(root) return root[1] and 1 + nodes(root[1]) + nodes(root[2]) or 1 end

local Vector = {}
Vector.__add = function(a, b) return setmetatable({ x = a.x + b.x, y = a.y + b.y }, Vector) end

local tasks = {
  { "calls", function() return fibonacci(23) end },
  { "trees", function() return nodes(tree(13)) end },
  { "sorting", function()
    local list = {}
    for i = 1, 10000 do list[i] = random(1000000) end
    table.sort(list, function(a, b) return a > b end)
    for i = 2, #list do assert(list[i - 1] >= list[i]) end
    return list[5000]
  end },
  { "reals", function()
    local sum = 0.0
    for i = 1, 50000 do sum = sum + math.sqrt(i) / (i + 0.5) + (i * 0.25) % 3 end
    return sum
  end },
  { "strings", function()
    local words, counts, distinct = {}, {}, 0
    for i = 1, 10000 do words[i] = ("%x-%s"):format(random(3000), ("ab"):rep(random(4))) end
    local text = table.concat(words, " "):gsub("(%x+)%-(%a+)", "%2_%1"):upper()
    for word in text:gmatch("[%w_]+") do
      if not counts[word] then distinct = distinct + 1 end
      counts[word] = (counts[word] or 0) + 1
    end
    return distinct + string.unpack("<i4", string.pack(">i4", #text)) + utf8.len("größe")
  end },
  { "metamethods", function()
    local sum, step = setmetatable({ x = 0, y = 0 }, Vector), { x = 1, y = 2 }
    for _ = 1, 20000 do sum = sum + step end
    return sum.x + sum.y
  end },
  { "coroutines and errors", function()
    local sum = 0
    for value in coroutine.wrap(function() for i = 1, 10000 do coroutine.yield(i) end end) do
      local succeeded, thrown = pcall(error, { value })
      assert(not succeeded)
      sum = sum + thrown[1]
    end
    return sum
  end },
  { "compiling", function()
    local sum = 0
    for i = 1, 500 do
      local chunk = assert(load(("local s = 0 for k = 1, 5 do s = s + (k ~ %d) // 2 end return s"):format(i)))
      sum = sum + load(string.dump(chunk))()
    end
    return sum
  end },
}

for _, task in ipairs(tasks) do
  local total = 0
  for _ = 1, scale do total = total + task[2]() end
  print(task[1], ("%.17g"):format(total))
end

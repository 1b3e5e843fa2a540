-- The best rate that the device reaches in each precision, and its memory's bandwidth
local bb = require "blasbench"

local on_cpu = bb.default_device() == "cpu"
local opt = bb.options {
  type = { bb.range(on_cpu and "f32,f64" or "bf16,f16,e4m3,i8,tf32,f32,f64"), "precisions" },
  mode = { { "burst", "sustained" }, "burst, sustained or both" },
  search = { 2, "seconds to search for the best shape of each precision" },
  seconds = { on_cpu and 1 or 4, "length of a sustained load" },
  fill = { "normal", "the data" },
  cache = { "cold", "warm or cold" },
}
local wanted = {}
for _, mode in ipairs(opt.mode) do
  mode = mode:lower()
  if mode ~= "burst" and mode ~= "sustained" then
    error(("--mode must be burst or sustained (got '%s')"):format(mode), 0)
  end
  wanted[mode] = true
end
if opt.search <= 0 or opt.seconds <= 0 then
  error("--search and --seconds must be above 0", 0)
elseif bb.settings().shard or bb.settings().resume then
  error("a search cannot be divided or resumed; leave --shard and --resume out", 0)
end

-- The largest tile of the fastest kernels. Smaller ones divide it, so its waves are theirs too.
local TILE = on_cpu and { 256, 256 } or { 128, 256 }
local MIN_K, MAX_K = on_cpu and 512 or 1024, on_cpu and 2048 or 32768
-- A longer call would reach the power cap, and leave the search few trials.
local USUAL_SECONDS, MAX_SECONDS = on_cpu and 0.02 or 1.5e-3, on_cpu and 0.1 or 6e-3

---Sizes of C whose tiles give every multiprocessor the same number, the squarest first.
---@param processors integer
---@return { m: integer, n: integer }[]
local function whole_waves(processors)
  local shapes = {}
  for order, waves in ipairs { 8, 4, 16, 2, 12, 6, 24, 3, 1 } do
    local tiles, found = waves * processors, {}
    for down = 1, tiles do
      if tiles % down == 0 then
        local m, n = down * TILE[1], tiles // down * TILE[2]
        found[#found + 1] = { m = m, n = n, skew = math.abs(math.log(m / n)) + down * 1e-9 }
      end
    end
    table.sort(found, function(a, b)
      return a.skew < b.skew
    end)
    for rank, shape in ipairs { table.unpack(found, 1, math.min(4, #found)) } do
      shapes[#shapes + 1] = { m = shape.m, n = shape.n, place = rank + order / 3.1 }
    end
  end
  table.sort(shapes, function(a, b)
    return a.place < b.place
  end)
  return shapes
end

---@param row bb.Row
---@param changes? table<string, any>
---@return table<string, any>
local function case_of(row, changes)
  local case = { routine = "gemm", fill = opt.fill, cache = opt.cache }
  for name in ("device type m n k transa transb algo"):gmatch "%S+" do
    case[name] = row[name] ~= -1 and row[name] or nil
  end
  return bb.merge(case, changes or {})
end

---Searches shapes, then depths, layouts and algorithms, each from the best so far.
---@param first table<string, any> a case to start from
---@param shapes { m: integer, n: integer }[]
---@return bb.Results trials the best first
local function search(first, shapes)
  local trials, tried, start = bb.results(), {}, bb.now()
  local quick = { check = false, record = false, budget = 0.02, seed = 1 }

  ---@param case table<string, any>
  ---@param share number of the time, after which this stage ends
  local function try(case, share)
    local id = table.concat({ case.m, case.n, case.k, case.transa, case.transb or "N" }, " ")
    local best = trials[1]
    local too_long = best and 2e-9 * case.m * case.n * case.k / best.gflops > MAX_SECONDS
    if
      not best
      or bb.now() - start < share * opt.search and (case.algo or not (tried[id] or too_long))
    then
      tried[id], trials = true, bb.results(trials, bb.sweep(bb.merge(case, quick))):sort "-gflops"
    end
  end

  ---@param count integer
  ---@return bb.Row[]
  local function leaders(count)
    local best = trials:filter { status = "ok" }
    return { table.unpack(best, 1, math.min(count, #best)) }
  end

  try(first, 1)
  if trials[1].status ~= "ok" then
    return trials
  end
  for _, shape in ipairs(shapes) do
    local depth = USUAL_SECONDS * trials[1].gflops / (2e-9 * shape.m * shape.n)
    local k = math.max(MIN_K, math.min(MAX_K // 2, 2 ^ math.floor(math.log(depth, 2))))
    try(bb.merge(first, { m = shape.m, n = shape.n, k = math.tointeger(k) }), 0.45)
  end
  for _, row in ipairs(leaders(3)) do
    try(case_of(row, { m = row.n, n = row.m }), 0.7)
    for _, k in ipairs { row.k // 2, math.min(2 * row.k, MAX_K), row.k * 3 // 4 } do
      try(case_of(row, { k = k }), 0.7)
    end
  end
  for _, row in ipairs(leaders(2)) do
    try(case_of(row, { transa = "N", transb = "N" }), 0.85)
    try(case_of(row, { transa = "N", transb = "T" }), 0.85)
  end
  if bb.capabilities(bb.default_device()).tunable_impl then
    for _, row in ipairs(leaders(3)) do
      try(case_of(row, { algo = { "h1", "h2", "h3", "h4" } }), 1)
    end
  end
  return trials
end

---The best of many trials was also the luckiest, so it is measured afresh, and checked.
---@param trials bb.Results
---@param how? table<string, any>
---@return table<string, any>[]
local function confirm(trials, how)
  local shown = {}
  for index, row in ipairs(bb.sweep(case_of(trials[1], how))) do
    shown[index] = bb.merge(row, { trials = #trials, algo = row.algo ~= -1 and row.algo or "-" })
  end
  return shown
end

---At the power cap the order of the best shapes can change, so three of them get a short load.
---@param trials bb.Results
---@return table<string, any>[]
local function sustain(trials)
  local loads, seen = {}, {}
  for _, row in ipairs(trials:filter { status = "ok" }) do
    local shape = row.m .. " " .. row.n
    if #loads < 3 and not seen[shape] then
      seen[shape], loads[#loads + 1] = true, case_of(row)
    end
  end
  local short = { mode = "sustained", seconds = opt.seconds / 5, check = false, record = false }
  local best = loads[1] and bb.sweep(bb.merge(short, { cases = loads, seed = 1 })):sort "-gflops"
  return confirm(best or trials, { mode = "sustained", seconds = opt.seconds })
end

---@param title string
---@param rows table<string, any>[]
---@param names string
local function show(title, rows, names)
  print(
    ("%s\n%s\n"):format(
      title,
      bb.table(rows, bb.range(names .. ",seed,checked,settled,status,reason"))
    )
  )
  io.stdout:flush()
end

---@param device bb.DeviceName
local function explore(device)
  local info, searches = bb.device(device):info(), {}
  local shapes = whole_waves(info.processors)
  local title = ("device %s (%s), %%s, %s cache, %s data"):format(device, "%s", opt.cache, opt.fill)
  local names = "type,gflops,pct_peak,m,n,k,transa,transb,algo,clock_mhz,throttle"
  for index, type in ipairs(opt.type) do
    local first = { device = device, type = type, m = shapes[1].m, n = shapes[1].n, k = MIN_K }
    searches[index] = search(case_of(first, { transa = "T" }), shapes)
  end
  for mode in ("burst sustained"):gmatch "%S+" do
    local rows = {}
    for _, trials in ipairs(wanted[mode] and searches or {}) do
      rows = bb.results(rows, (mode == "burst" and confirm or sustain)(trials))
    end
    if rows[1] then
      local more = mode == "burst" and ",trials" or ",power_w,gflop_per_j"
      show(title:format(info.card, mode), rows, names .. more)
    end
  end
  local length = 1
    << (on_cpu and 23 or math.min(27, math.floor(math.log(info.memory_bytes, 2)) - 7))
  local streams = bb.sweep {
    device = device,
    cache = "cold",
    fill = opt.fill,
    cases = {
      { routine = { "dcopy", "daxpy", "ddot", "dswap" }, n = length, pointer_mode = "device" },
      { routine = "dgemv", trans = { "N", "T" }, m = 1 << 13, n = length >> 13 },
    },
  }
  show("memory, burst, cold cache", streams:sort "-gbps", "routine,gbps,pct_peak,trans,m,n")
end

local plan = { routine = "gemm", type = opt.type, size = 1024, fill = opt.fill, cache = opt.cache }
if bb.settings().dry_run then
  bb.notice "the shapes are searched on the device, so a dry run lists one for each precision"
  return bb.sweep(bb.merge(plan, { mode = opt.mode }))
end
for _, group in ipairs(bb.plan(plan):group "device") do
  explore(group[1].device)
end

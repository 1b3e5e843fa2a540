-- The cases with which `blasbench accept` tests a GPU.
local session = require "blasbench.run.session"
local sweep = require "blasbench.sweep.run"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

local acceptance = {}

-- A long run repeats rounds of this length, so that its rates can be compared with those of a short
-- run.
local ROUND_SECONDS = 60

-- A week's burn-in would have half a million cases if every round had all the checks.
local ROUNDS_PER_CHECK = 20

---Returns the cases of one round. With beta = 1 every call adds to the output, so a fault in any
---call is still visible when the output is checked.
---@param info table<string, any> The device's info.
---@return table<string, any>[]
local function loads_for(info)
  local on_cpu, loads = info.device == "cpu", {}
  for index, type_name in ipairs(values.list "bf16,f16,e4m3,e2m1,i8,tf32,f32,f64") do
    local case = { label = type_name, routine = "gemm", type = type_name, transa = "T", beta = 1 }
    -- On a GPU, this gives every SM eight of the largest tiles, which are 128 x 256.
    case.m = 64 * (info.processors or 1)
    if on_cpu then
      case.n, case.k = 256, 256
    elseif type_name == "f32" or type_name == "f64" then
      case.n, case.k = 4096, 4096
    else
      case.n, case.k = 4096, 16384
    end
    loads[index] = case
  end
  -- On a GPU, a vector of doubles takes at most 1 GiB, and at most 1/16 of the memory.
  local log2_length = on_cpu and 22 or math.min(27, math.floor(math.log(info.memory_bytes, 2)) - 7)
  local length = 1 << log2_length
  loads[#loads + 1] =
    { label = "memory read", routine = "dgemv", trans = "T", m = 8192, n = length >> 12, beta = 1 }
  loads[#loads + 1] = { label = "memory update", routine = "daxpy", n = length }
  return loads
end

---A fault may show only in one kernel, or in one range of values. So each type also makes one call
---of each of these shapes, while the GPU is hot. Types of 8 bits or fewer cannot run the last one.
local VARIANTS = {
  { "skinny", { m = 4096, n = 16, k = 8192, fill = "normal" } },
  { "part tiles", { m = 2080, n = 1056, k = 544, fill = "exponents", exponent_span = 12 } },
  { "long sums", { m = 128, n = 128, k = 16384, fill = "positive" } },
  { "large values", { m = 4096, n = 4096, k = 64, amplitude = 24 } },
  {
    "odd sizes",
    { m = 1023, n = 1025, k = 1027, transa = "N", transb = "T", fill = "cancelling" },
  },
}

---The fraction of the free memory that is tested.
local MEMORY_FRACTION = 0.95

---@param row bb.Row
---@param seed integer
---@return boolean
---@return string
local function test_memory(row, seed)
  local found = session.device(row.device):test_memory(MEMORY_FRACTION, seed)
  row.tested_bytes, row.free_bytes = found.tested_bytes, found.free_bytes
  return found.wrong_words == 0, text.counted(found.wrong_words, "word") .. " changed in memory"
end

---Returns the cases that follow the loads of a round on a GPU.
---@param loads table<string, any>[]
---@param seed integer
---@param round_seconds number
---@return table<string, any>[]
local function checks_after(loads, seed, round_seconds)
  local cases = {}
  for _, load in ipairs(loads) do
    local is_narrow = load.type == "e4m3" or load.type == "e2m1" or load.type == "i8"
    for _, variant in ipairs(load.type and VARIANTS or {}) do
      local label = load.label .. ", " .. variant[1]
      local case = { label = label, mode = "untimed", hash_output = true, seed = seed }
      if not (is_narrow and variant[2].transa) then
        table.insert(cases, values.merge(load, case, variant[2]))
      end
    end
  end
  local link = { type = "f64", n = 1 << 23, mode = "sustained", seed = seed }
  -- Each direction runs for 5 ms for every second of the round, rounded up to whole milliseconds.
  link.seconds = math.ceil(5 * round_seconds) / 1000
  local to_gpu = { label = "to the GPU", routine = "setvector", recheck = true }
  table.insert(cases, values.merge(link, to_gpu))
  table.insert(cases, values.merge(link, { label = "from the GPU", routine = "getvector" }))
  table.insert(cases, {
    label = "memory test", routine = "script", mode = "untimed",
    setup = function()
      return { run = function() end }
    end,
    validate = function(row)
      return test_memory(row, seed)
    end,
  })
  return cases
end

---A load is left out only if the device does not support it. A GPU whose memory is in use does
---support the load, and must not pass without it.
---@param info table<string, any>
---@return table<string, any>[]
local function supported_loads(info)
  local loads = {}
  for _, case in ipairs(loads_for(info)) do
    local small = { m = case.m and 64, n = 64, k = case.k and 64 }
    local probe =
      values.merge(case, small, { device = info.device, mode = "untimed", record = false })
    if session.run.settings.dry_run or sweep.one(probe).reason_code ~= "unsupported" then
      table.insert(loads, case)
    end
  end
  return loads
end

---Returns the sweep that `accept` runs on a device. All the rounds form one sweep, so that the
---record shows whether the run was cut short. A dry run gets only the first round.
---@param info table<string, any> The device's info.
---@param duration number The seconds under load.
---@param max_size? integer A limit on every dimension.
---@return bb.Sweep
function acceptance.sweep(info, duration, max_size)
  local settings, device = session.run.settings, info.device
  local loads, cases = supported_loads(info), {}
  local rounds = math.max(1, math.floor(duration / ROUND_SECONDS + 0.5))
  local seconds = math.ceil(1000 * duration / rounds / #loads) / 1000
  local sustained = { mode = "sustained", seconds = seconds, recheck = true, hash_output = true }
  for round = 1, settings.dry_run and 1 or rounds do
    local seed = (settings.seed or { 1 })[1] + round - 1
    for _, load in ipairs(loads) do
      table.insert(cases, values.merge(load, sustained, { seed = seed }))
    end
    if device ~= "cpu" and (round == 1 or round == rounds or round % ROUNDS_PER_CHECK == 0) then
      local checks = checks_after(loads, seed, duration / rounds)
      table.move(checks, 1, #checks, #cases + 1, cases)
    end
  end
  for _, case in ipairs(cases) do
    for _, name in ipairs { "m", "n", "k" } do
      case[name] = case[name] and math.min(case[name], max_size or math.huge)
    end
  end
  return { cases = cases, device = device }
end

return acceptance

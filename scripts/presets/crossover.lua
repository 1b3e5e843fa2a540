-- The size from which the GPU beats the CPU, with and without the transfers
local bb = require "blasbench"

local opt = bb.options {
  routines = { { "gemm", "gemv", "axpy" }, "the routines", position = 1 },
  type = { { "f32" }, "precisions" },
  size = { nil, "sizes (default: 8 to 2048 for level 3, to 8192 for level 2, 256 to 64Mi for 1)" },
  transfer = { { "pinned", "pageable" }, "the kinds of host memory to copy from and to" },
}

local gpus = {}
for _, name in ipairs(bb.settings().device or { bb.default_device() }) do
  gpus[#gpus + 1] = name ~= "cpu" and name or nil
end
if not gpus[1] then
  bb.notice "there is no GPU to compare with, so only the CPU is measured"
end

local SIZES = { [0] = "8:2048:x2", "256:64Mi:x4", "16:8192:x2", "8:2048:x2" }

local cases = {}
for _, name in ipairs(opt.routines) do
  local routine = bb.routine(name)
  if not routine.has.n then
    error(name .. " has no size, and so no crossover", 0)
  end
  local case = { routine = name, size = opt.size or bb.range(SIZES[routine.level]) }
  case.type = routine.name == name:lower() and opt.type or nil
  case.alpha = routine.has.alpha and 0.7 or nil -- with 1, scal has nothing to do
  cases[#cases + 1] = bb.merge(case, { device = "cpu" })
  if gpus[1] then
    cases[#cases + 1] =
      bb.merge(case, { device = gpus, transfer = { "none", table.unpack(opt.transfer) } })
  end
end

-- A program that moves a call to the GPU waits for it, so both are timed as the host sees them.
local results = bb.sweep { cases = cases, mode = "latency", precision = 0.02, budget = 0.05 }
if bb.settings().dry_run then
  return results
end

---The least size from which the GPU wins at every size that both sides ran.
---@param rows bb.Results of one GPU and one kind of transfer
---@param cpu_time table<integer, number> by size
---@return string
local function verdict(rows, cpu_time)
  local from, lost, ratio
  for _, row in ipairs(rows:sort "size") do
    if row.time_us and cpu_time[row.size] then
      ratio = cpu_time[row.size] / row.time_us
      from, lost =
        ratio > 1 and (from or row.size) or nil, ratio > 1 and lost or ratio <= 1 and row.size
    end
  end
  if not ratio then
    return "no size ran on both"
  elseif not from then
    return ("the CPU is still %s times as fast at %d"):format(bb.rounded(1 / ratio, 3), lost)
  end
  local start = lost and ("from %d (and not at %d)"):format(from, lost)
    or ("already at %d"):format(from)
  return ("the GPU wins %s; %s times as fast at the largest size"):format(
    start,
    bb.rounded(ratio, 3)
  )
end

local cpu = bb.device("cpu"):info()
print(
  ("CPU: %s, %d processors, %s"):format(
    cpu.card,
    cpu.processors,
    cpu.library_version or cpu.library
  )
)
for _, group in ipairs(results:group("routine", "type")) do
  local cpu_time = {}
  for _, row in ipairs(group:filter { device = "cpu" }) do
    cpu_time[row.size] = row.time_us
  end
  print(("\n%s %s, latency, by device and transfer"):format(table.unpack(group.values)))
  print(group:pivot { rows = "size", columns = { "device", "transfer" }, value = "time_us" })
  for _, side in ipairs(group:group("device", "transfer")) do
    local device, transfer = table.unpack(side.values)
    if device ~= "cpu" then
      local how = transfer == "none" and "without transfers" or "with " .. transfer .. " transfers"
      print(("GPU %s %s: %s"):format(device, how, verdict(side, cpu_time)))
    end
  end
end

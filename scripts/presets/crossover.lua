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
  if bb.capabilities(name).kind == "gpu" then
    table.insert(gpus, name)
  end
end
if not gpus[1] then
  bb.notice "there is no GPU to compare with, so only the CPU is measured"
end

local transfers = { "none" }
for _, row in
  ipairs(bb.plan { routine = "axpy", n = 1, transfer = opt.transfer, device = "cpu", seed = 1 })
do
  transfers[#transfers + 1] = row.transfer ~= "none" and row.transfer or nil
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
    cases[#cases + 1] = bb.merge(case, { device = gpus, transfer = transfers })
  end
end

-- A program that moves a call to the GPU waits for it, so both are timed as the host sees them.
local results = bb.sweep { cases = cases, mode = "latency", precision = 0.02, budget = 0.05 }
if bb.settings().dry_run or bb.settings().shard then
  return results
end

---@param row bb.Row
---@return string
local function side_of(row)
  if bb.capabilities(row.device).kind ~= "gpu" then
    return "CPU"
  elseif row.transfer == "none" then
    return ("GPU %s"):format(row.device)
  end
  return ("GPU %s, %s"):format(row.device, row.transfer)
end

---The least size from which a GPU wins at every size that both sides ran.
---@param lines table<string, any>[] by rising size, with each side's time
---@param side string
---@return string
local function verdict(lines, side)
  local from, lost, ratio
  for _, line in ipairs(lines) do
    if line.CPU and line[side] then
      ratio = line.CPU / line[side]
      from = ratio > 1 and (from or line.size) or nil
      lost = ratio <= 1 and line.size or lost
    end
  end
  if not ratio then
    return "no size ran on both"
  elseif not from then
    return ("the CPU is still %s times as fast at %d"):format(bb.rounded(1 / ratio, 3), lost)
  end
  local start = lost and ("from %d (and not at %d)"):format(from, lost) or "already at " .. from
  return ("wins %s; %s times as fast at the largest size"):format(start, bb.rounded(ratio, 3))
end

---@param rows bb.Results of one routine and type
local function show(rows)
  local lines, cells, sides, to_right =
    {}, { { "size" } }, rows:group("device", "transfer"), { true }
  for index, alike in ipairs(rows:sort("size"):group "size") do
    local line = { size = alike.key.size }
    for _, row in ipairs(alike) do
      line[side_of(row)] = line[side_of(row)] or row.time_us
    end
    lines[index], cells[index + 1] = line, { tostring(line.size) }
    for column, side in ipairs(sides) do
      local name = side_of(side[1])
      cells[1][column + 1], to_right[column + 1] = name, true
      cells[index + 1][column + 1] = line[name] and bb.rounded(line[name], 4) or "-"
    end
  end
  local unchecked = rows:filter({ status = "ok", checked = false })[1] and ", unchecked" or ""
  print(("\n%s %s, latency in us%s"):format(rows[1].routine, rows[1].type, unchecked))
  print(bb.columns(cells, to_right))
  for _, row in ipairs(rows:filter { status = { "wrong", "unsupported", "error" } }) do
    print(("%s at %d is %s: %s"):format(side_of(row), row.size, row.status, row.reason))
  end
  for _, side in ipairs(sides) do
    local name = side_of(side[1])
    if name ~= "CPU" then
      print(("%s: %s"):format(name, verdict(lines, name)))
    end
  end
end

local cpu = bb.device("cpu"):info()
local library = cpu.library_version or cpu.library
print(("CPU: %s, %d processors, %s"):format(cpu.card, cpu.processors, library))
for _, group in ipairs(results:group("routine", "type")) do
  show(group)
end

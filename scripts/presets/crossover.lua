-- The size from which the GPU beats the CPU, with and without the transfers
local bb = require "blasbench"

local opt = bb.options {
  routines = { { "gemm", "gemv", "axpy" }, "the routines", position = 1 },
  type = { { "f32" }, "precisions" },
  size = { nil, "sizes (default: 8 to 2048 for level 3, to 8192 for level 2, 256 to 64Mi for 1)" },
  transfer = { { "pinned", "pageable" }, "the kinds of host memory to copy from and to" },
}
bb.require_one_library()

local gpus = {}
for _, name in ipairs(bb.settings().device or { bb.default_device() }) do
  if bb.capabilities(name).kind == "gpu" then
    table.insert(gpus, name)
  end
end
if not gpus[1] then
  bb.notice "there is no GPU to compare with, so only the CPU is measured"
end

-- Planning a case checks the values of --transfer, and gives each its standard spelling.
local transfers = { "none" }
local probe = { routine = "axpy", n = 1, transfer = opt.transfer, device = "cpu", seed = 1 }
for _, row in ipairs(bb.plan(probe)) do
  if row.transfer ~= "none" then
    table.insert(transfers, row.transfer)
  end
end

local SIZES_BY_LEVEL = { [0] = "8:2048:x2", "256:64Mi:x4", "16:8192:x2", "8:2048:x2" }

local cases = {}
for _, name in ipairs(opt.routines) do
  local routine = bb.routine(name)
  if not routine.has.n then
    error(name .. " has no size, and so no crossover", 0)
  end
  local case = { routine = name, size = opt.size or bb.range(SIZES_BY_LEVEL[routine.level]) }
  -- --type does not apply to the name of an entry point, such as sgemm, which has its own type.
  if routine.name == name:lower() then
    case.type = opt.type
  end
  -- With an alpha of 1, scal has nothing to do.
  if routine.has.alpha then
    case.alpha = 0.7
  end
  table.insert(cases, bb.merge(case, { device = "cpu" }))
  if gpus[1] then
    table.insert(cases, bb.merge(case, { device = gpus, transfer = transfers }))
  end
end

-- A program that moves a call to the GPU waits for it, so both are timed as the host sees them.
local results = bb.sweep { cases = cases, mode = "latency", precision = 0.02, budget = 0.05 }
if bb.settings().dry_run or bb.settings().shard then
  return results
end

---Returns the name of a row's column: the CPU, or a GPU with one kind of transfer.
---@param row bb.Row
---@return string
local function column_of(row)
  if bb.capabilities(row.device).kind ~= "gpu" then
    return "CPU"
  elseif row.transfer == "none" then
    return ("GPU %s"):format(row.device)
  end
  return ("GPU %s, %s"):format(row.device, row.transfer)
end

---Describes the size from which a GPU is faster at every size that both it and the CPU ran.
---@param lines table<string, any>[] The times by column, for each size from the smallest up.
---@param column string The GPU's column.
---@return string
local function verdict(lines, column)
  local wins_from, last_loss, speedup
  for _, line in ipairs(lines) do
    if line.CPU and line[column] then
      speedup = line.CPU / line[column]
      if speedup > 1 then
        wins_from = wins_from or line.size
      else
        wins_from = nil
        last_loss = line.size
      end
    end
  end
  if not speedup then
    return "no size ran on both"
  elseif not wins_from then
    local message = "the CPU is still %s times as fast at %d"
    return message:format(bb.rounded(1 / speedup, 3), last_loss)
  end
  local start = "already at " .. wins_from
  if last_loss then
    start = ("from %d (and not at %d)"):format(wins_from, last_loss)
  end
  return ("wins %s; %s times as fast at the largest size"):format(start, bb.rounded(speedup, 3))
end

---@param rows bb.Results The rows of one routine and type.
local function show(rows)
  local columns, heading, align_right = {}, { "size" }, { true }
  for index, group in ipairs(rows:group("device", "transfer")) do
    columns[index] = column_of(group[1])
    table.insert(heading, columns[index])
    table.insert(align_right, true)
  end
  local lines, text_lines = {}, { heading }
  for index, same_size in ipairs(rows:sort("size"):group "size") do
    local line = { size = same_size.key.size }
    for _, row in ipairs(same_size) do
      line[column_of(row)] = line[column_of(row)] or row.time_us
    end
    lines[index] = line
    local texts = { tostring(line.size) }
    for _, column in ipairs(columns) do
      table.insert(texts, line[column] and bb.rounded(line[column], 4) or "-")
    end
    table.insert(text_lines, texts)
  end

  local unchecked = rows:filter({ status = "ok", checked = false })[1] and ", unchecked" or ""
  print(("\n%s %s, latency in us%s"):format(rows[1].routine, rows[1].type, unchecked))
  print(bb.columns(text_lines, align_right))
  for _, row in ipairs(rows:filter { status = { "wrong", "unsupported", "error" } }) do
    print(("%s at %d is %s: %s"):format(column_of(row), row.size, row.status, row.reason))
  end
  for _, column in ipairs(columns) do
    if column ~= "CPU" then
      print(("%s: %s"):format(column, verdict(lines, column)))
    end
  end
end

local cpu = bb.device("cpu"):info()
local library = cpu.library_version or cpu.library
local threads = (bb.settings().threads or {})[1] or cpu.processors
local processors = threads and (", %d processors"):format(threads) or ""
print(("CPU: %s%s, %s"):format(cpu.card, processors, library))
for _, group in ipairs(results:group("routine", "type")) do
  show(group)
end

-- Many routines at several sizes, and how near each comes to what the device can do.
local core = require "blasbench.core"
local session = require "blasbench.session"
local sweep = require "blasbench.sweep"
local text = require "blasbench.text"

---@class bb.Survey
---@field routines fun(routine: bb.Routine): any chooses the routines
---@field sizes integer[] rising
---@field case fun(routine: bb.Routine, size: integer): table<string, any> the keys for one size
---@field types? string[] only entry points of these types; otherwise all

local survey = {}

---The precision whose GEMM is the roof of each of these, which run on the same units.
local same_units = { hss = "f16", tss = "bf16" }

---The best rates that the device shows in its simplest work.
---@class bb.Roofs
---@field gbps? number
---@field gflops table<string, number|false> by type

---@param spec bb.Sweep
---@param field string
---@return number?
local function best(spec, field)
  spec.record = false
  return sweep.all(spec):sort("-" .. field)[1][field]
end

---@param device bb.DeviceName
---@return bb.Roofs
local function roofs_of(device)
  local on_cpu = device == "cpu"
  local stream = { routine = { "dcopy", "daxpy", "ddot" }, n = 1 << (on_cpu and 24 or 27) }
  stream.device = device
  return {
    gbps = best(stream, "gbps"),
    gflops = setmetatable({}, {
      __index = function(known, type)
        local gemm = { routine = "gemm", type = type, transa = { "N", "T" }, device = device }
        gemm.size = on_cpu and 1024 or 4096
        known[type] = best(gemm, "gflops") or false
        return known[type]
      end,
    }),
  }
end

---@param row bb.Row
---@param roofs bb.Roofs
---@return string share
---@return string bound
local function against_roof(row, roofs)
  local peak = roofs.gflops[same_units[row.type] or row.type]
  local of_memory = roofs.gbps and row.gbps / roofs.gbps or 0
  local of_arithmetic = peak and row.gflops / peak or 0
  if row.bytes == 0 or not (roofs.gbps and peak) then
    return "-", "-"
  end
  local share = text.fixed(100 * math.max(of_memory, of_arithmetic), 1) .. "%"
  return share, of_memory > of_arithmetic and "memory" or "arithmetic"
end

---One line for each entry point: its time at the least size, and its rates at the largest.
---@param rows bb.Results of one entry point on one device, by rising size
---@param roofs bb.Roofs
---@return string[]
local function line_for(rows, roofs)
  local first, last, name = rows[1], rows[#rows], rows[1].label
  for _, row in ipairs(rows) do
    if row.status ~= "ok" then
      return { name, row.type, "-", "-", "-", "-", "-", "-", row.status .. ": " .. row.reason }
    end
  end
  local line = { name, last.type }
  for _, value in ipairs { first.time_us, last.n or 0, last.time_us, last.gflops, last.gbps } do
    line[#line + 1] = value > 0 and text.rounded(value, #line == 3 and 1 or 4) or "-"
  end
  line[8], line[9] = against_roof(last, roofs)
  return line
end

---@param rows bb.Results of one device
---@param sizes integer[]
---@return string
local function summary(rows, sizes)
  if not rows:filter({ status = "ok" })[1] then
    return tostring(rows)
  end
  local roofs = roofs_of(rows[1].device)

  local least = ("us at %d"):format(sizes[1])
  local lines =
    { { "entry point", "type", least, "largest", "us", "GFLOP/s", "GB/s", "of roof", "roof" } }
  for _, group in ipairs(rows:group "label") do
    lines[#lines + 1] = line_for(group, roofs)
  end
  local peaks = {}
  for _, type in ipairs(text.sorted_keys(roofs.gflops)) do
    local peak = roofs.gflops[type]
    peaks[#peaks + 1] = peak and type .. " " .. text.rounded(peak, 4) or nil
  end
  local heading = "device %s, burst, warm. Rates are at the largest size. The roofs are measured:\n"
    .. "memory %s GB/s, by the best of copy, axpy and dot; GEMM in GFLOP/s: %s\n\n"
  return heading:format(
    rows[1].device,
    roofs.gbps and text.rounded(roofs.gbps, 4) or "-",
    table.concat(peaks, ", ")
  ) .. text.columns(lines, { false, false, true, true, true, true, true, true })
end

---Measures every entry point of some routines.
---@param spec bb.Survey
---@return string summary
---@return bb.Results
function survey.run(spec)
  local sizes, cases = spec.sizes, {}
  for _, size in ipairs(sizes) do
    if math.type(size) ~= "integer" or size < 1 then
      core.refuse(("a size must be a whole number, 1 or more (got %s)"):format(size))
    end
  end
  table.sort(sizes)
  local wanted, probe = {}, { routine = "gemm", size = 1, type = spec.types }
  for _, row in ipairs(sweep.plan(probe)) do
    wanted[row.type] = true
  end
  for _, routine in ipairs(core.routines) do
    for _, entry in ipairs(spec.routines(routine) and routine.entries or {}) do
      -- A routine that has no size, such as rotg, is measured once.
      local count = routine.has.n and #sizes or 1
      for index = 1, (wanted[entry.default_type] or not spec.types) and count or 0 do
        local case = spec.case(routine, sizes[index])
        case.routine, case.label, cases[#cases + 1] = entry.name, entry.name, case
      end
    end
  end
  if not cases[1] then
    core.refuse "none of these routines has an entry point of that type"
  end
  local results = sweep.all { cases = cases }
  if session.run.settings.dry_run or session.run.halted then
    return tostring(results), results
  end
  local parts = {}
  for index, group in ipairs(results:group "device") do
    parts[index] = summary(group, sizes)
  end
  return table.concat(parts, "\n\n"), results
end

return survey

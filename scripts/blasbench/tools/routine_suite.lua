-- Many routines at several sizes, and how near each comes to what the device can do.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local device_peaks = require "blasbench.run.device_peaks"
local peaks = require "blasbench.rows.peaks"
local session = require "blasbench.run.session"
local sweep = require "blasbench.sweep.run"
local text = require "blasbench.util.text"

---@class bb.Survey
---@field routines fun(routine: bb.Routine): any chooses the routines
---@field sizes integer[] rising
---@field case fun(routine: bb.Routine, size: integer): table<string, any> the keys for one size
---@field types? string[] only entry points of these types; otherwise all

local routine_suite = {}

---Sizes at which a device comes near its peaks, by the kind of device.
local PROBE_SIZES = {
  cpu = { vector = 1 << 24, matrix = 1024 },
  gpu = { vector = 1 << 27, matrix = 4096 },
}

---@param spec bb.Sweep
---@param field string
---@return number?
local function best(spec, field)
  spec.record = false
  return (sweep.all(spec):sort("-" .. field)[1] or {})[field]
end

---Where a device's peaks are not known, takes the best rates of its simplest work in their place.
---@param rows bb.Row[] planned ones, whose devices and types need roofs
function routine_suite.measure_peaks(rows)
  if type(rows) ~= "table" or type(rows[1]) ~= "table" or not rows[1].status then
    core.usage_error "measure_peaks takes a list of planned rows, such as bb.plan(spec)"
  end
  for _, row in ipairs(session.run.settings.dry_run and {} or rows) do
    local roofs, kind = device_peaks.of(row.device), peaks.kind(row)
    local sizes = PROBE_SIZES[catalog.capabilities(row.device).kind]
    if not (roofs.gbps or roofs.source.gbps or session.run.halted) then
      local stream = { routine = { "dcopy", "daxpy", "ddot" }, n = sizes.vector }
      stream.cache, stream.device = "cold", row.device
      roofs.gbps, roofs.source.gbps = best(stream, "gbps"), "measured"
    end
    if not (roofs.gflops[kind] or roofs.source[kind] or session.run.halted) then
      local gemm = { routine = "gemm", type = kind, transa = "T", size = sizes.matrix }
      gemm.device = row.device
      roofs.gflops[kind], roofs.source[kind] = best(gemm, "gflops"), "measured"
    end
  end
end

---One line for each entry point: its time at the least size, and its rates at the largest.
---@param rows bb.Results of one entry point on one device, by rising size
---@return string[]
local function line_for(rows)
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
  line[8] = last.pct_peak and text.fixed(last.pct_peak, 1) .. "%" or "-"
  line[9] = (last.bound or "-") .. (last.in_l2 and last.bound == "memory" and " (in L2)" or "")
  return line
end

---@param rows bb.Results of one device
---@param sizes integer[]
---@return string
local function summary(rows, sizes)
  if not rows:filter({ status = "ok" })[1] then
    return tostring(rows)
  end
  local least = ("us at %d"):format(sizes[1])
  local lines =
    { { "entry point", "type", least, "largest", "us", "GFLOP/s", "GB/s", "of peak", "bound" } }
  for _, group in ipairs(rows:group "label") do
    lines[#lines + 1] = line_for(group)
  end
  local heading = "device %s, burst, warm. Rates are at the largest size.\nPeaks: %s\n\n"
  return heading:format(rows[1].device, peaks.describe(rows))
    .. text.columns(lines, { false, false, true, true, true, true, true, true })
end

---Measures every entry point of some routines.
---@param spec bb.Survey
---@return string summary
---@return bb.Results
function routine_suite.run(spec)
  local sizes, cases = spec.sizes, {}
  for _, size in ipairs(sizes) do
    if math.type(size) ~= "integer" or size < 1 then
      core.usage_error(("a size must be a whole number, 1 or more (got %s)"):format(size))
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
    core.usage_error "none of these routines has an entry point of that type"
  end
  routine_suite.measure_peaks(sweep.plan { cases = cases })
  local results = sweep.all { cases = cases }
  if session.run.settings.dry_run or session.run.settings.shard or session.run.halted then
    return tostring(results), results
  end
  local parts = {}
  for index, group in ipairs(results:group "device") do
    parts[index] = summary(group, sizes)
  end
  return table.concat(parts, "\n\n"), results
end

return routine_suite

-- Measures many routines at several sizes, and shows how close each comes to the device's peaks.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local device_peaks = require "blasbench.run.device_peaks"
local peaks = require "blasbench.rows.peaks"
local session = require "blasbench.run.session"
local sweep = require "blasbench.sweep.run"
local text = require "blasbench.util.text"

---@class bb.RoutineSuite
---@field routines fun(routine: bb.Routine): any Returns a true value for each routine to measure.
---@field sizes integer[] `run` sorts this list in place.
---@field case fun(routine: bb.Routine, size: integer): table<string, any> The keys for one size.
---@field types? string[] Only entry points of these types are measured. The default is all types.

local routine_suite = {}

---Sizes at which a device comes close to its peaks, by the kind of device.
local PROBE_SIZES = {
  cpu = { vector = 1 << 24, matrix = 1024 },
  gpu = { vector = 1 << 27, matrix = 4096 },
}

---Runs a sweep without recording it, and returns the highest value of a field.
---@param spec bb.Sweep
---@param field string
---@return number?
local function best_rate(spec, field)
  spec.record = false
  local best = sweep.all(spec):sort("-" .. field)[1]
  return best and best[field]
end

---Measures the peaks that are not known: the bandwidth with level 1 routines, and the GFLOP/s with
---a GEMM. Each peak is tried only once, even if that gives no rate.
---@param rows bb.Row[] Planned rows. They say which devices and types need a peak.
function routine_suite.measure_peaks(rows)
  if type(rows) ~= "table" or type(rows[1]) ~= "table" or not rows[1].status then
    core.usage_error "measure_peaks takes a list of planned rows, such as bb.plan(spec)"
  end
  if session.run.settings.dry_run then
    return
  end
  for _, row in ipairs(rows) do
    local known, kind = device_peaks.of(row.device), peaks.kind(row)
    local sizes = PROBE_SIZES[catalog.capabilities(row.device).kind]
    if not (known.gbps or known.source.gbps or session.run.halted) then
      known.gbps = best_rate({
        routine = { "dcopy", "daxpy", "ddot" },
        n = sizes.vector,
        cache = "cold",
        device = row.device,
      }, "gbps")
      known.source.gbps = "measured"
    end
    if not (known.gflops[kind] or known.source[kind] or session.run.halted) then
      known.gflops[kind] = best_rate({
        routine = "gemm",
        type = kind,
        transa = "T",
        size = sizes.matrix,
        device = row.device,
      }, "gflops")
      known.source[kind] = "measured"
    end
  end
end

---Returns an entry point's line: its time at the smallest size, and its rates at the largest.
---@param rows bb.Results The rows of one entry point on one device, smallest size first.
---@return string[]
local function line_for(rows)
  local first, last = rows[1], rows[#rows]
  local name = first.label
  for _, row in ipairs(rows) do
    if row.status ~= "ok" then
      return { name, row.type, "-", "-", "-", "-", "-", "-", row.status .. ": " .. row.reason }
    end
  end
  local line = { name, last.type }
  local numbers = { first.time_us, last.n or 0, last.time_us, last.gflops, last.gbps }
  for index, value in ipairs(numbers) do
    -- The second number is a size, which must have no decimals.
    local digits = index == 2 and 1 or 4
    table.insert(line, value > 0 and text.rounded(value, digits) or "-")
  end
  line[8] = last.pct_peak and text.fixed(last.pct_peak, 1) .. "%" or "-"
  line[9] = last.bound or "-"
  if last.in_l2 and last.bound == "memory" then
    line[9] = line[9] .. " (in L2)"
  end
  return line
end

---@param rows bb.Results The rows of one device, library and number of threads.
---@param sizes integer[]
---@return string
local function summary(rows, sizes)
  if not rows:filter({ status = "ok" })[1] then
    return tostring(rows)
  end
  local smallest = ("us at %d"):format(sizes[1])
  local lines =
    { { "entry point", "type", smallest, "largest", "us", "GFLOP/s", "GB/s", "of peak", "bound" } }
  for _, group in ipairs(rows:group "label") do
    table.insert(lines, line_for(group))
  end
  local heading = "device %s, burst, warm. Rates are at the largest size.\nPeaks: %s\n\n"
  local where = { rows[1].device, rows[1].library }
  if rows[1].threads then
    table.insert(where, text.counted(rows[1].threads, "thread"))
  end
  return heading:format(text.printable(table.concat(where, ", ")), peaks.describe(rows))
    .. text.columns(lines, { false, false, true, true, true, true, true, true })
end

---@param suite bb.RoutineSuite
---@return table<string, any>[]
local function cases_of(suite)
  -- Planning a GEMM turns each spelling of a type, such as "s", into the type's name.
  local wanted_types = {}
  for _, row in ipairs(sweep.plan { routine = "gemm", size = 1, type = suite.types }) do
    wanted_types[row.type] = true
  end

  local cases = {}
  for _, routine in ipairs(core.routines) do
    if suite.routines(routine) then
      -- A routine that has no size, such as rotg, is measured once.
      local size_count = routine.has.n and #suite.sizes or 1
      for _, entry in ipairs(routine.entries) do
        if wanted_types[entry.default_type] or not suite.types then
          for index = 1, size_count do
            local case = suite.case(routine, suite.sizes[index])
            case.routine, case.label = entry.name, entry.name
            table.insert(cases, case)
          end
        end
      end
    end
  end
  return cases
end

---Measures every entry point of some routines.
---@param suite bb.RoutineSuite
---@return string summary
---@return bb.Results
function routine_suite.run(suite)
  local sizes = suite.sizes
  for _, size in ipairs(sizes) do
    if math.type(size) ~= "integer" or size < 1 then
      core.usage_error(("a size must be a whole number, 1 or more (got %s)"):format(size))
    end
  end
  table.sort(sizes)
  local cases = cases_of(suite)
  if not cases[1] then
    core.usage_error "none of these routines has an entry point of that type"
  end
  routine_suite.measure_peaks(sweep.plan { cases = cases })
  local results = sweep.all { cases = cases }
  if session.run.settings.dry_run or session.run.settings.shard or session.run.halted then
    return tostring(results), results
  end
  local summaries = {}
  for index, group in ipairs(results:group("device", "library", "threads")) do
    summaries[index] = summary(group, sizes)
  end
  return table.concat(summaries, "\n\n"), results
end

return routine_suite

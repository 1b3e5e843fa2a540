-- Measures many routines at several sizes, and shows how close each comes to the device's peaks.
local catalog = require "blasbench.schema.catalog"
local columns = require "blasbench.util.columns"
local core = require "blasbench.core"
local custom_impl = require "blasbench.sweep.custom_impl"
local device_peaks = require "blasbench.run.device_peaks"
local grouping = require "blasbench.util.grouping"
local impl_cases = require "blasbench.tools.impl_cases"
local peaks = require "blasbench.rows.peaks"
local session = require "blasbench.run.session"
local sweep = require "blasbench.sweep.run"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.RoutineSuite
---@field routines fun(routine: bb.Routine): any Returns a true value for each routine to measure.
---@field sizes integer[] `run` sorts this list in place.
---@field case fun(routine: bb.Routine, size: integer): table<string, any> The keys for one size.
---@field types? string[] Only entry points of these types are measured. The default is all types.
---@field impls? any[] A user's own implementation among them chooses the routines.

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
    local lacks_bandwidth = not (known.gbps or known.source.gbps)
    local lacks_rate = not (known.gflops[kind] or known.source[kind])
    if lacks_bandwidth or lacks_rate then
      local message = "measuring the peaks of device %s first, since they are not known"
      session.notice_once("peaks " .. row.device, message:format(row.device))
    end
    if lacks_bandwidth and not session.run.halted then
      known.gbps = best_rate({
        routine = { "dcopy", "daxpy", "ddot" },
        n = sizes.vector,
        cache = "cold",
        device = row.device,
      }, "gbps")
      known.source.gbps = "measured"
    end
    if lacks_rate and not session.run.halted then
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
---@param names_impl boolean
---@return string[]
local function line_for(rows, names_impl)
  local first, last = rows[1], rows[#rows]
  local name = first.label
  if names_impl then
    name = ("%s (%s)"):format(name, text.printable(first.impl))
  end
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

---Lists the entry points that could not run. Those with the same kind of reason share a paragraph.
---@param entries { name: string, row: bb.Row }[]
---@return string
local function unsupported_text(entries)
  local paragraphs = { "" }
  local groups = grouping.by(entries, function(entry)
    return (entry.row.reason:gsub("%w+", { [entry.row.label] = "", [entry.row.type] = "" }))
  end)
  for _, group in ipairs(groups) do
    local names = {}
    for index, entry in ipairs(group) do
      names[index] = entry.name
    end
    local reason = (group[2] and "For example: " or "") .. group[1].row.reason
    local paragraph = ("Unsupported: %s. %s"):format(table.concat(names, ", "), reason)
    table.insert(paragraphs, table.concat(columns.wrap(paragraph, columns.text_width()), "\n"))
  end
  return table.concat(paragraphs, "\n\n")
end

---@param rows bb.Results The rows of one device, library and number of threads.
---@param suite bb.RoutineSuite
---@return string
local function summary(rows, suite)
  if not rows:filter({ status = "ok" })[1] then
    return tostring(rows)
  end
  local smallest = ("us at %d"):format(suite.sizes[1])
  local lines =
    { { "entry point", "type", smallest, "largest", "us", "GFLOP/s", "GB/s", "of peak", "bound" } }
  local groups = rows:group "label"
  if suite.impls then
    groups = rows:group("label", "impl", "defines", "block", "cluster")
  end
  local unsupported = {}
  for _, group in ipairs(groups) do
    local line = line_for(group, suite.impls ~= nil)
    if #group:filter { status = "unsupported" } == #group then
      table.insert(unsupported, { name = line[1], row = group[1] })
    else
      table.insert(lines, line)
    end
  end
  local heading = "device %s, burst, warm. Rates are at the largest size.\nPeaks: %s\n\n"
  local where = { rows[1].device, rows[1].library }
  if rows[1].threads then
    table.insert(where, text.counted(rows[1].threads, "thread"))
  end
  return heading:format(text.printable(table.concat(where, ", ")), peaks.describe(rows))
    .. columns.layout(lines, { false, false, true, true, true, true, true, true })
    .. unsupported_text(unsupported)
end

---Returns a case of a routine for each size. One that has no size, such as rotg, has a single case.
---@param suite bb.RoutineSuite
---@param routine bb.Routine
---@param base table<string, any>
---@return table<string, any>[]
local function at_each_size(suite, routine, base)
  local cases = {}
  for index = 1, routine.has.n and #suite.sizes or 1 do
    cases[index] = values.merge(suite.case(routine, suite.sizes[index]), base)
  end
  return cases
end

---@param suite bb.RoutineSuite
---@param types? string[]
---@return table<string, any>[]
local function cases_of_entries(suite, types)
  local cases, is_wanted = {}, {}
  for _, type_name in ipairs(types or {}) do
    is_wanted[type_name] = true
  end
  for _, routine in ipairs(core.routines) do
    for _, entry in ipairs(suite.routines(routine) and routine.entries or {}) do
      if is_wanted[entry.default_type] or not types then
        local more = at_each_size(suite, routine, { routine = entry.name, label = entry.name })
        table.move(more, 1, #more, #cases + 1, cases)
      end
    end
  end
  if not cases[1] then
    core.usage_error "none of these routines has an entry point of that type"
  end
  return cases
end

---@param suite bb.RoutineSuite
---@param types? string[]
---@param custom bb.CustomImpl
---@return table<string, any>[]
local function cases_of_custom(suite, types, custom)
  local cases = {}
  for _, typed in ipairs(impl_cases.routines(custom, nil, types)) do
    if suite.routines(typed.routine) then
      local base = { routine = typed.routine.name, type = typed.type, label = typed.name }
      for _, case in ipairs(at_each_size(suite, typed.routine, base)) do
        cases[#cases + 1] = impl_cases.adapt(custom, case, 0)
      end
    end
  end
  if not cases[1] then
    core.usage_error(custom.label .. " is for none of these routines")
  end
  return cases
end

---The first of a user's implementations chooses the cases.
---@param suite bb.RoutineSuite
---@return table<string, any>[]
local function cases_of(suite)
  -- Planning a GEMM turns each spelling of a type, such as "s", into the type's name.
  local types
  if suite.types then
    types = {}
    for index, row in ipairs(sweep.plan { routine = "gemm", size = 1, type = suite.types }) do
      types[index] = row.type
    end
  end
  for _, impl in ipairs(suite.impls or {}) do
    local custom = custom_impl.of(impl, core.routines[1])
    if custom then
      return cases_of_custom(suite, types, custom)
    end
  end
  return cases_of_entries(suite, types)
end

---Measures every entry point of some routines, as `level3` does. Returns the summary and the
---results.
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
  routine_suite.measure_peaks(sweep.plan { cases = cases })
  local results = sweep.all { cases = cases, impl = suite.impls }
  if session.run.settings.dry_run or session.run.settings.shard or session.run.halted then
    return tostring(results), results
  end
  local summaries = {}
  for index, group in ipairs(results:group("device", "library", "threads")) do
    summaries[index] = summary(group, suite)
  end
  return table.concat(summaries, "\n\n"), results
end

return routine_suite

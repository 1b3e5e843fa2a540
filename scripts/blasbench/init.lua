-- The public interface: what `require "blasbench"` returns. docs/scripting.md is its manual.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local device_peaks = require "blasbench.run.device_peaks"
local fields = require "blasbench.schema.fields"
local jsonl = require "blasbench.rows.jsonl"
local Kernel = require "blasbench.kernel.kernel"
local keys = require "blasbench.schema.keys"
local launch = require "blasbench.kernel.launch"
local launcher = require "blasbench.run.launcher"
local options = require "blasbench.run.options"
local peaks = require "blasbench.rows.peaks"
local report = require "blasbench.report.table"
local Results = require "blasbench.results.results"
local routine_suite = require "blasbench.tools.routine_suite"
local session = require "blasbench.run.session"
local statistics = require "blasbench.rows.statistics"
local sweep = require "blasbench.sweep.run"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---A function whose module is loaded when it is first called, since most runs never do.
---@param module string
---@param name string
---@return function
local function later(module, name)
  return function(...)
    return require(module)[name](...)
  end
end

local bb = {
  version = core.version,
  toolkit = core.toolkit,

  options = options.read,
  key_options = options.of_keys,
  range = values.list,
  run = sweep.one,
  sweep = sweep.all,
  plan = sweep.plan,
  merge = values.merge,
  routine_suite = routine_suite.run,
  measure_peaks = routine_suite.measure_peaks,
  peaks_text = peaks.describe,
  notice = session.notice,
  results = Results.new,
  kernel = Kernel.new,
  cover = launch.cover,
  lent = session.lent,
  task = launcher.task,

  ---@type fun(path: string): table<string, any>[]
  read_cases = later("blasbench.import.csv.cases", "read"),
  ---@type fun(paths: string|string[]): bb.Log
  read_log = later("blasbench.import.log.read", "log"),
  ---@type fun(path: string, command: string[]): integer, integer
  trace = later("blasbench.import.log.trace", "run"),
  ---@type fun(rows: bb.Row[], how?: { tune?: number }): bb.Report
  advise = later("blasbench.tools.advise.advise", "report"),
  ---@type fun(spec: bb.Sweep, seconds?: number): bb.Tuned[]
  tune = later("blasbench.tools.tune.tune", "all"),
  ---@type fun(devices: bb.DeviceName[], patience: number, work: function): bb.RecordFile[]
  run_workers = later("blasbench.run.workers", "run"),
  ---@type fun(old: bb.Row[], new: bb.Row[], threshold?: number): bb.Pair[]
  compare = later("blasbench.rows.compare", "rows"),
  ---@type fun(records: bb.RecordFile[]|fun(): bb.RecordFile?): bb.GpuHealth[]
  gpu_health = later("blasbench.rows.gpu_health", "of"),
  ---@type fun(cards: bb.GpuHealth[]): table<string, bb.Rate[]>
  median_rates = later("blasbench.rows.gpu_health", "medians"),
  ---@type fun(rows: table<string, any>[], spec?: bb.ChartSpec): bb.Chart
  chart = later("blasbench.chart.chart", "new"),
  ---@type fun(rows: table<string, any>[]): string[]
  axes = later("blasbench.rows.axes", "of"),
  ---@type fun(rows: bb.Row[]): string[]
  summaries = later("blasbench.rows.axes", "summaries"),
  ---@type fun(report: bb.Report)
  report = later("blasbench.run.script_report", "submit"),
  ---@type fun(headers: table<string, any>[]): string[][], string[][]
  compare_headers = later("blasbench.report.environment", "of"),

  keys = keys.list,
  case_of = fields.case_of,
  result_field = fields.add_result,
  statistics = statistics,
  element_bytes = catalog.element_bytes,
  scalar_type = catalog.scalar_type,
  precisions = core.precisions,
  routines = core.routines,
  routine = catalog.routine,
  signature = catalog.signature,
  presets = catalog.presets,
  preset = catalog.preset,
  gpu_count = core.gpu_count,

  complex = core.complex,
  parts = core.parts,
  now = core.now,
  columns = text.columns,
  table = report.table,
  rounded = text.rounded,
  counted = text.counted,
  printable = text.printable,
  percent = values.percent,
  bytes_text = core.bytes_text,
}

-- Earlier names, which scripts may still use.
bb.apart, bb.cards, bb.medians = bb.run_workers, bb.gpu_health, bb.median_rates
bb.survey, bb.find_roofs, bb.facts = bb.routine_suite, bb.measure_peaks, bb.compare_headers

---Times launches. This is added here, since a kernel knows nothing of sweeps.
---@param how? table<string, any> A kernel's settings, and keys such as `mode`.
---@return bb.Row
function Kernel:time(how)
  return sweep.one(Kernel.timed_case(self, how))
end

---Returns the bytes of one element, as a buffer of that type holds them.
---@param type string
---@param value bb.Number
---@return string
function bb.encode(type, value)
  return core.encode(type, value, "the value")
end

---Returns what a device is and what it can do. Nothing is opened.
---@param name? bb.DeviceName The default device unless given.
---@return bb.Capabilities
function bb.capabilities(name)
  if name == nil then
    name = bb.default_device()
  end
  local found, message = core.capabilities(name)
  return found or core.usage_error(message --[[@as string]])
end

---The device that a sweep uses unless it names another. Nothing is opened.
---@return bb.DeviceName
function bb.default_device()
  options.check_common()
  return session.default_devices()[1]
end

---This task's share of the devices that --device lists, or else of the GPUs that it sees.
---@return bb.DeviceName[]
function bb.devices()
  options.check_common()
  return launcher.share(bb.settings().device or launcher.visible_gpus())
end

---A copy of the options that every script has, as the command line gave them.
---@return bb.Settings
function bb.settings()
  options.check_common()
  local copy = {}
  for name, value in pairs(session.run.settings) do
    copy[name] = type(value) == "table" and table.move(value, 1, #value, 1, {}) or value
  end
  return copy
end

---Has a function called when the run has ended, however it did, and its files are saved.
---@param last bb.OnExit
function bb.on_exit(last)
  if type(last) ~= "function" then
    core.usage_error "on_exit takes a function of the exit status and its reason"
  end
  session.run.on_exit = last
end

---Opens a GPU by its number, or the host as "cpu". Without a name, opens the default device.
---@param name? bb.DeviceName
---@return bb.Device
function bb.device(name)
  options.check_common()
  if name == nil then
    name = bb.default_device()
  end
  return core.share(session.device(math.tointeger(name) or name))
end

---The peaks that a device's rows are held against. Any that are given take their place.
---@param name? bb.DeviceName the default device unless given
---@param own? bb.Peaks
---@return bb.Peaks
function bb.peaks(name, own)
  options.check_common()
  local kind = type(name)
  if kind ~= "nil" and kind ~= "number" and kind ~= "string" then
    core.usage_error "peaks takes a device's name first, as in bb.peaks(0, { gbps = 1008 })"
  end
  return device_peaks.update(math.tointeger(name) or name or bb.default_device(), own)
end

---The winners in a record of tune, as C that sets them up.
---@param path string
---@return string
function bb.tuned_code(path)
  return require("blasbench.tools.tune.codegen").of(require("blasbench.import.tuning").read(path))
end

---Reads a record that --out wrote.
---@param path string
---@return bb.Results rows
---@return table<string, any> header
function bb.load(path)
  local found = jsonl.read(path)
  if found.notice then
    session.notice(found.notice)
  end
  return Results.new(found.rows), found.header
end

return bb

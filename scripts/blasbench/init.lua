-- The public interface: what `require "blasbench"` returns. docs/scripting.md is its manual.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local Kernel = require "blasbench.kernel.kernel"
local launch = require "blasbench.kernel.launch"
local options = require "blasbench.run.options"
local peaks = require "blasbench.rows.peaks"
local ranks = require "blasbench.run.launcher"
local record = require "blasbench.rows.jsonl"
local report = require "blasbench.report.table"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"
local survey = require "blasbench.tools.routine_suite"
local sweep = require "blasbench.sweep.run"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---A function whose module is loaded when it is first called, since most runs never do.
---@param module string
---@param name string
---@return function
local function later(module, name)
  return function(...)
    return require("blasbench." .. module)[name](...)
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
  survey = survey.run,
  find_roofs = survey.find_roofs,
  peaks_text = peaks.describe,
  notice = session.notice,
  results = Results.new,
  kernel = Kernel.new,
  cover = launch.cover,
  lent = session.lent,
  task = ranks.task,

  ---@type fun(path: string): table<string, any>[]
  read_cases = later("import.csv.cases", "read"),
  ---@type fun(paths: string|string[]): bb.Log
  read_log = later("import.log.read", "log"),
  ---@type fun(path: string, command: string[]): integer, integer
  trace = later("import.log.trace", "run"),
  ---@type fun(rows: bb.Row[], how?: { tune?: number }): bb.Report
  advise = later("tools.advise.advise", "report"),
  ---@type fun(spec: bb.Sweep, seconds?: number): bb.Tuned[]
  tune = later("tools.tune.tune", "all"),
  ---@type fun(devices: bb.DeviceName[], patience: number, work: function): bb.Part[]
  apart = later("run.workers", "run"),
  ---@type fun(old: bb.Row[], new: bb.Row[], threshold?: number): bb.Pair[]
  compare = later("rows.compare", "rows"),
  ---@type fun(records: bb.Part[]|fun(): bb.Part?): bb.Card[]
  cards = later("rows.gpu_health", "of"),
  ---@type fun(cards: bb.Card[]): table<string, bb.Rate[]>
  medians = later("rows.gpu_health", "medians"),
  ---@type fun(rows: table<string, any>[], spec?: bb.ChartSpec): bb.Chart
  chart = later("chart.chart", "new"),
  ---@type fun(rows: table<string, any>[]): string[]
  axes = later("rows.axes", "of"),
  ---@type fun(rows: bb.Row[]): string[]
  summaries = later("rows.axes", "summaries"),
  ---@type fun(report: bb.Report)
  report = later("report.document", "request"),
  ---@type fun(headers: table<string, any>[]): string[][], string[][]
  facts = later("report.environment", "of"),

  keys = fields.keys,
  case_of = fields.case_of,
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
  return ranks.share(bb.settings().device or ranks.visible_gpus())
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
    core.refuse "on_exit takes a function of the exit status and its reason"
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
    core.refuse "peaks takes a device's name first, as in bb.peaks(0, { gbps = 1008 })"
  end
  return peaks.update(math.tointeger(name) or name or bb.default_device(), own)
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
  local found = record.read(path)
  if found.notice then
    session.notice(found.notice)
  end
  return Results.new(found.rows), found.header
end

return bb

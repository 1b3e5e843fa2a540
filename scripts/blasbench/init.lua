-- The public interface: what `require "blasbench"` returns. The comments of these functions
-- become docs/reference-lua.md.
local catalog = require "blasbench.schema.catalog"
local cells = require "blasbench.report.cells"
local columns = require "blasbench.util.columns"
local core = require "blasbench.core"
local custom_impl = require "blasbench.sweep.custom_impl"
local device_peaks = require "blasbench.run.device_peaks"
local fields = require "blasbench.schema.fields"
local json = require "blasbench.util.json"
local jsonl = require "blasbench.rows.jsonl"
local Kernel = require "blasbench.kernel.kernel"
local key_options = require "blasbench.run.key_options"
local keys = require "blasbench.schema.keys"
local launch = require "blasbench.kernel.launch"
local launcher = require "blasbench.run.launcher"
local libraries = require "blasbench.run.libraries"
local lua_impl = require "blasbench.sweep.lua_impl"
local options = require "blasbench.run.options"
local origin = require "blasbench.rows.origin"
local peaks = require "blasbench.rows.peaks"
local report_table = require "blasbench.report.table"
local Results = require "blasbench.results.results"
local routine_suite = require "blasbench.tools.routine_suite"
local run_status = require "blasbench.run.status"
local script_fields = require "blasbench.schema.script_fields"
local session = require "blasbench.run.session"
local statistics = require "blasbench.rows.statistics"
local sweep_run = require "blasbench.sweep.run"
local tensor_map = require "blasbench.kernel.tensor_map"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---Returns a function that loads its module when it is first called. Most runs never call it.
---@param module string
---@param name string
---@return function
local function lazy(module, name)
  return function(...)
    return require(module)[name](...)
  end
end

local bb = {
  version = core.version,
  toolkit = core.toolkit,

  options = options.read,
  key_options = key_options.declare,
  range = values.list,
  run = sweep_run.one,
  sweep = sweep_run.all,
  plan = sweep_run.plan,
  impl = custom_impl.define,
  load_impls = custom_impl.load_all,
  status = run_status.of_run,
  require_one_library = options.require_one_library,
  keep_going = options.keep_going,
  merge = values.merge,
  json = { read = json.read, decode = json.decode, encode = json.encode, null = json.null },
  routine_suite = routine_suite.run,
  measure_peaks = routine_suite.measure_peaks,
  peaks_text = peaks.describe,
  notice = session.notice,
  results = Results.new,
  kernel = Kernel.new,
  cover = launch.cover,
  tensor_map = tensor_map.new,
  ---The buffers and streams that a program which embeds blasbench has lent, by name.
  lent = session.lent,
  task = launcher.task,

  ---@type fun(path: string): table<string, any>[]
  read_cases = lazy("blasbench.import.csv.cases", "read"),
  ---@type fun(words: string[], of: bb.Parameter[], device: bb.Device, seed?: integer): any[]
  read_kernel_args = lazy("blasbench.kernel.arg_words", "read"),
  ---@type fun(paths: string|string[]): bb.Log
  read_log = lazy("blasbench.import.log.read", "log"),
  ---@type fun(path: string, command: string[]): integer, integer
  trace = lazy("blasbench.import.log.trace", "run"),
  ---@type fun(path: string, command: string[]): integer, bb.AppliedCounts
  apply = lazy("blasbench.tools.apply", "run"),
  ---@type fun(status: integer): string?
  why_not_started = lazy("blasbench.util.program", "why_not_started"),
  ---@type fun(rows: bb.Row[], settings?: { tune?: number }): bb.Report
  advise = lazy("blasbench.tools.advise.advise", "report"),
  ---@type fun(case: table<string, any>, batch_sizes: integer[]): bb.Repeatability
  repeatability = lazy("blasbench.sweep.repeatability", "of"),
  ---@type fun(spec: bb.Sweep, seconds?: number, options?: { invariant?: boolean }): bb.Tuned[]
  tune = lazy("blasbench.tools.tune.tune", "all"),
  ---@type fun(spec: bb.Sweep): table<string, any>[], bb.Row[]
  tunable_cases = lazy("blasbench.tools.tune.tune", "cases"),
  ---@type fun(paths: string[], overrides?: table<string, any>): table<string, any>[]
  read_gemms = lazy("blasbench.tools.tune.inputs", "read"),
  ---@type fun(path: string): fun(row: bb.Row): number?
  predict_with = lazy("blasbench.tools.tune.predict", "with"),
  ---@type fun(path: string, overrides?: table<string, any>): bb.Model
  read_model = lazy("blasbench.tools.llm.config", "read"),
  ---@type fun(model: bb.Model, pass: bb.Pass): table<string, any>[]
  model_gemms = lazy("blasbench.tools.llm.gemms", "of_pass"),
  ---@type fun(spec?: bb.VerifySpec): table<string, any>[]
  verify_cases = lazy("blasbench.tools.verify.cases", "of"),
  ---@type fun(devices: bb.DeviceName[], timeout: number, work: function): bb.RecordFile[]
  run_workers = lazy("blasbench.run.workers", "run"),
  ---@type fun(old: bb.Row[], new: bb.Row[], threshold?: number): bb.Pair[]
  compare = lazy("blasbench.rows.compare", "rows"),
  ---@type fun(records: bb.RecordFile[]|fun(): bb.RecordFile?): bb.GpuHealth[]
  gpu_health = lazy("blasbench.rows.gpu_health", "of"),
  ---@type fun(gpus: bb.GpuHealth[]): table<string, bb.Rate[]>
  median_rates = lazy("blasbench.rows.gpu_health", "medians"),
  ---@type fun(info: table<string, any>, duration: number, max_size?: integer): bb.Sweep
  acceptance_sweep = lazy("blasbench.tools.acceptance", "sweep"),
  ---@type fun(gpus: bb.GpuHealth[]): table<bb.GpuHealth, bb.PeerVerdict>
  compare_peers = lazy("blasbench.rows.gpu_health", "compare_peers"),
  ---@type fun(rows: table<string, any>[], spec?: bb.ChartSpec): bb.Chart
  chart = lazy("blasbench.chart.chart", "new"),
  ---@type fun(rows: table<string, any>[]): string[]
  axes = lazy("blasbench.rows.axes", "of"),
  ---@type fun(rows: bb.Row[]): string[]
  summaries = lazy("blasbench.rows.axes", "summaries"),
  ---@type fun(report: bb.Report)
  report = lazy("blasbench.run.script_report", "submit"),
  ---@type fun(headers: table<string, any>[]): string[][], string[][]
  compare_headers = lazy("blasbench.report.environment", "of"),

  ---What `list keys` prints, as data.
  keys = keys.list,
  case_of = fields.case_of,
  command_for = run_status.command_for,
  result_field = script_fields.declare,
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
  columns = columns.layout,
  terminal_columns = core.terminal_columns,
  table = cells.table,
  rounded = text.rounded,
  counted = text.counted,
  printable = text.printable,
  percent = values.percent,
  bytes_text = core.bytes_text,
  find_cublas = core.find_cublas,
}

-- Earlier names, which scripts may still use.
bb.apart, bb.cards, bb.medians = bb.run_workers, bb.gpu_health, bb.median_rates
bb.survey, bb.find_roofs, bb.facts = bb.routine_suite, bb.measure_peaks, bb.compare_headers

-- These methods need files or the run, of which their own classes know nothing.
Results.save = lazy("blasbench.run.save", "results")
---@param results bb.Results
---@return string
Results.__tostring = function(results)
  return report_table.render(results, session.run.settings.columns)
end
core.device_methods.load = lazy("blasbench.arrays.buffer_files", "load")
core.buffer_methods.save = lazy("blasbench.arrays.buffer_files", "save")

---Times a function that makes any calls and launches. It gets a handle.
---@param run fun(blas: bb.Handle, state: table)
---@param settings? table<string, any> Any keys, and `reset`, `validate`, `flops` and `bytes`.
---@return bb.Row
function bb.time(run, settings)
  return sweep_run.one(lua_impl.timed_case(run, settings))
end

-- This method is added here, since a kernel knows nothing of sweeps.

---Times launches, as a case with the routine "kernel".
---@param settings? table<string, any> A kernel's settings, and keys such as `mode`.
---@return bb.Row
function Kernel:time(settings)
  return sweep_run.one(Kernel.timed_case(self, settings))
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
  local capabilities, message = core.capabilities(name)
  if not capabilities then
    return core.usage_error(message --[[@as string]])
  end
  return capabilities
end

---Returns the device that a sweep uses unless it names another. Nothing is opened.
---@return bb.DeviceName
function bb.default_device()
  options.check_common()
  return session.default_devices()[1]
end

---Returns the precisions with block scales, MXFP8 and NVFP4, if the default device has them.
---@return string[]
function bb.block_scaled_types()
  if bb.settings().dry_run or bb.default_device() == "cpu" then
    return {}
  end
  local has_them = tonumber(bb.device():info().capability) >= 10
  return has_them and { "mxqqhsq", "e2m1" } or {}
end

---Returns this task's share of the devices that --device lists, or else of the GPUs that it sees.
---@param for_workers? boolean Whether each will have a process of its own, as MIG slices need.
---@return bb.DeviceName[]
function bb.devices(for_workers)
  options.check_common()
  local find_gpus = for_workers and launcher.gpus_for_workers or launcher.visible_gpus
  return launcher.share(bb.settings().device or find_gpus())
end

---Returns a copy of the options that every script has, such as `dry_run`. `device` is nil unless it
---was given.
---@return bb.Settings
function bb.settings()
  options.check_common()
  local copy = {}
  for name, value in pairs(session.run.settings) do
    if type(value) == "table" then
      value = table.move(value, 1, #value, 1, {})
    end
    copy[name] = value
  end
  return copy
end

---Lets --resume go on with a record that also has the rows of other runs, and add to those.
function bb.collect_rows()
  session.run.collects_rows = true
end

---Sets a function to call after the run has ended, for any reason, and its files are saved. It gets
---the exit status and its reason, and may return others to take their place.
---@param callback bb.OnExit
function bb.on_exit(callback)
  if type(callback) ~= "function" then
    core.usage_error "on_exit takes a function of the exit status and its reason"
  end
  session.run.on_exit = callback
end

---Opens a GPU by its number, or the CPU as "cpu". Without a name, opens the default device.
---@param name? bb.DeviceName
---@param settings? { library: string } Its `library` replaces the one that sweeps use.
---@return bb.Device
function bb.device(name, settings)
  options.check_common()
  if name == nil then
    name = bb.default_device()
  end
  name = math.tointeger(name) or name
  local library = type(settings) == "table" and settings.library or nil
  if settings ~= nil and (type(library) ~= "string" or #text.sorted_keys(settings) > 1) then
    core.usage_error "device takes a name, and perhaps a table such as { library = 'libblis.so.4' }"
  elseif library and not libraries.can_load(name, library) then
    local message = "%s cannot share a process with a library that is loaded; use it in a sweep"
    core.usage_error(message:format(text.printable(library)))
  end
  return core.share(session.device(name, library))
end

---Returns the peaks that a device's rows are compared with, as
---`{ gbps = ..., gflops = { bf16 = ... } }`. The types are f64, f32, tf32, f16, bf16, e4m3, i8 and
---e2m1.
---@param name? bb.DeviceName The default device unless given.
---@param overrides? bb.Peaks These replace the device's peaks for the rest of the run.
---@return bb.Peaks
function bb.peaks(name, overrides)
  options.check_common()
  local kind = type(name)
  if kind ~= "nil" and kind ~= "number" and kind ~= "string" then
    core.usage_error "peaks takes a device's name first, as in bb.peaks(0, { gbps = 1008 })"
  end
  return device_peaks.update(math.tointeger(name) or name or bb.default_device(), overrides)
end

---Returns C code that sets up the winning algorithms in a record of `blasbench tune`.
---@param path string
---@return string
function bb.tuned_code(path)
  return require("blasbench.tools.tune.codegen").of(require("blasbench.import.tuning").read(path))
end

---Returns the rows and the header of a record. With `{ compact = true }` it takes far less time and
---memory. Read such rows by name or with `pairs`: `next` does not see every field, and nil does not
---remove one.
---@param path string
---@param settings? { compact: boolean }
---@return bb.Results rows
---@return table<string, any> header
function bb.load(path, settings)
  settings = type(settings) == "table" and settings or { compact = false }
  values.check_fields(settings, "load", { "compact" })
  local record = jsonl.read(path, nil, settings.compact)
  if record.notice then
    session.notice(record.notice)
  end
  origin.remember(record)
  return Results.new(record.rows), record.header
end

return bb

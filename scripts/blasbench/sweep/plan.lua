-- Plans a sweep for this run: it applies the run's settings, a tuning, and algo = "all".
local core = require "blasbench.core"
local expand = require "blasbench.sweep.expand"
local keys = require "blasbench.schema.keys"
local options = require "blasbench.run.options"
local session = require "blasbench.run.session"
local values = require "blasbench.util.values"

local plan = {}

---A sweep of more than LONG_SWEEP cases in burst mode divides SHARED_SAMPLES among them.
local LONG_SWEEP, SHARED_SAMPLES, MIN_SAMPLES_EACH = 100, 20000, 20

---Returns one case for each algorithm in the heuristic's list. If the list is empty, or in a dry
---run, it returns the case itself, so that there is a row to say why.
---@param case bb.Planned
---@return bb.Planned[]
local function with_every_algo(case)
  if keys.value(case.row, "library") then
    core.usage_error "algo=all lists the algorithms of one library; give that with --library"
  elseif session.run.settings.dry_run then
    return { case }
  end
  local algos, cases = {}, {}
  for heuristic_rank = 1, core.max_ranks do
    algos[heuristic_rank] = "h" .. heuristic_rank
  end
  local descriptions = core.algorithms(case.row, session.device(case.row.device), algos)
  for index, description in ipairs(descriptions) do
    local row = values.merge(case.row, { algo = algos[index], algorithm = description })
    cases[index] = values.merge(case, { row = row })
  end
  return cases[1] and cases or { case }
end

---One GEMM in ten does not settle within its budget, and those would take most of a long sweep's
---time. So a long sweep limits the samples of every burst that has no budget of its own.
---@param planned bb.Planned[]
local function limit_samples(planned)
  local bursts = {}
  for _, case in ipairs(planned) do
    if case.row.mode == "burst" and not case.has_own_budget then
      bursts[#bursts + 1] = case
    end
  end
  if #bursts > LONG_SWEEP then
    for _, case in ipairs(bursts) do
      case.max_samples = math.max(MIN_SAMPLES_EACH, SHARED_SAMPLES // #bursts)
    end
  end
end

---A function for `check` is computed from the case, as for any key. Its author may expect more.
---@param spec bb.Sweep
local function notice_check_function(spec)
  local has_function = type(spec.check) == "function"
  if type(spec.cases) == "table" then
    for _, entry in ipairs(spec.cases --[[@as table]]) do
      has_function = has_function or (type(entry) == "table" and type(entry.check) == "function")
    end
  end
  if has_function then
    session.notice_once(
      "check",
      "a function for check only says whether a case is checked; to judge its result, use validate"
    )
  end
end

---Returns the values that the run's options give to the keys that a sweep leaves out.
---@param spec bb.Sweep
---@return table<string, any>
local function defaults_for(spec)
  local settings = session.run.settings
  ---@type table<string, any>
  local defaults = { seed = settings.seed, budget = settings.budget }
  local newer = {
    library = settings.libraries, threads = settings.threads, audit = settings.audit or nil,
    audit_seed = settings.audit_seed,
  }
  for name, value in pairs(newer) do
    if type(spec.vars) == "table" and spec.vars[name] ~= nil then
      local message = "--%s sets a key that this script's var %s hides"
      core.usage_error(message:format(name:gsub("_", "-"), name))
    end
    defaults[name] = value
  end
  if spec.device == nil then
    defaults.device = session.default_devices()
  end
  if spec.tuning then
    defaults.algo = "tuned"
  end
  return defaults
end

---@param spec bb.Sweep
---@return bb.Planned[]
function plan.sweep(spec)
  options.finalize()
  if type(spec) ~= "table" then
    core.usage_error "a sweep is a table of keys, such as { routine = 'gemm', size = 256 }"
  end
  local settings, path = session.run.settings, spec.cases
  if type(path) == "string" then
    spec = values.merge(spec, { cases = require("blasbench.import.csv.cases").read(path) })
  end
  notice_check_function(spec)
  local expanded = expand.cases(spec, defaults_for(spec))
  if spec.tuning then
    require("blasbench.import.tuning").apply(expanded, spec.tuning)
  end
  local planned = {}
  for _, case in ipairs(expanded) do
    if case.tuned and not spec.tuning then
      core.usage_error "algo=tuned needs tuning, the path of a record of blasbench tune"
    end
    if settings.no_check then
      case.check, case.validate = false, nil
    end
    if case.every_algo then
      local cases = with_every_algo(case)
      table.move(cases, 1, #cases, #planned + 1, planned)
    else
      planned[#planned + 1] = case
    end
  end
  limit_samples(planned)
  return planned
end

return plan

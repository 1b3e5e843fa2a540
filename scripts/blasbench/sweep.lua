-- Running sweeps: plan every case, open the devices and the outputs, then measure row by row.
local cases = require "blasbench.cases"
local core = require "blasbench.core"
local fields = require "blasbench.fields"
local options = require "blasbench.options"
local Progress = require "blasbench.progress"
local record = require "blasbench.record"
local Results = require "blasbench.results"
local session = require "blasbench.session"

local sweep = {}

---Adds a case for each algorithm in the heuristic's list. If there is none, or in a dry run, the
---case stands for itself, so that its row can say why.
---@param planned bb.Planned[]
---@param case bb.Planned
local function add_every_algo(planned, case)
  local before = #planned
  for rank = 1, session.run.settings.dry_run and 0 or core.most_ranks do
    local row = cases.merge(case.row, { algo = "h" .. rank })
    row.algorithm = core.algorithm(row, session.device(row.device))
    if not row.algorithm then
      break
    end
    planned[#planned + 1] = { row = row, check = case.check }
  end
  planned[before + 1] = planned[before + 1] or case
end

---@param spec bb.Sweep
---@return bb.Planned[]
local function plan(spec)
  options.settle()
  if type(spec) ~= "table" then
    core.refuse "a sweep is a table of keys, such as { routine = 'gemm', size = 256 }"
  end
  local settings = session.run.settings
  local expanded = cases.expand(spec, {
    device = spec.device == nil and session.default_devices() or nil,
    seed = settings.seed,
  })
  local planned = {}
  for _, case in ipairs(expanded) do
    case.check = case.check and not settings.no_check
    if case.every_algo then
      add_every_algo(planned, case)
    else
      planned[#planned + 1] = case
    end
  end
  return planned
end

---Opens all that the sweep needs, so that nothing is found missing halfway.
---@param rows bb.Row[]
---@param recorded boolean
local function prepare(rows, recorded)
  local run = session.run
  local outputs = session.outputs()
  if run.halted then
    core.fail("nothing more is measured after " .. run.halted)
  end
  for _, row in ipairs(run.settings.dry_run and {} or rows) do
    session.device(row.device)
  end
  run.swept = run.swept or recorded
  if recorded and rows[1] then
    run.first_device = run.first_device or rows[1].device
    outputs:start(function()
      local name = run.first_device --[[@as bb.DeviceName]]
      local info = run.settings.dry_run and { device = name } or session.device(name):info()
      return record.header(run.command, info)
    end)
  end
end

---@param case bb.Planned
local function measure(case)
  local run, row = session.run, case.row
  local device = session.device(row.device)
  if not core.measure(row, device, case.check, run.settings.timeout) then
    run.halted = fields.summary(row) .. ": " .. row.reason
  end
  if run.first_device and row.device ~= run.first_device then
    row.card = device:info().card
  end
end

---Says so, once in a run, if a case that has elements gives the library nothing to do.
---@param rows bb.Row[]
local function point_out_idle_calls(rows)
  for _, row in ipairs(rows) do
    local empty = row.m == 0 or row.n == 0 or row.k == 0 or row.batch == 0 or (row.incx or 1) < 0
    if
      row.bytes == 0
      and row.alpha
      and not empty
      and row.mode ~= "untimed"
      and not session.run.idle_noticed
    then
      session.run.idle_noticed = true
      local message = "%s does no work with alpha=%s, so its time is only that of a call"
      session.notice(message:format(fields.summary(row), row.alpha))
    end
  end
end

---@param planned bb.Planned[]
---@param recorded boolean
---@return bb.Results
local function execute(planned, recorded)
  local run, outputs = session.run, session.outputs()
  local rows, earlier, to_measure = {}, {}, {}
  for index, case in ipairs(planned) do
    rows[index] = case.row
  end
  prepare(rows, recorded)
  point_out_idle_calls(rows)
  for index, case in ipairs(planned) do
    earlier[index] = recorded and outputs:take_finished(case) or nil
    to_measure[#to_measure + 1] = not earlier[index] and case.row or nil
  end

  if #to_measure < #rows then
    local message = "%d of %d rows come from the record, and are not measured again"
    session.notice(message:format(#rows - #to_measure, #rows))
  end

  local progress <close> =
    Progress.new(to_measure, not (run.settings.quiet or run.settings.dry_run))
  local results = Results.new {}
  for index, case in ipairs(planned) do
    local row = earlier[index] or case.row
    if not earlier[index] and not run.settings.dry_run then
      progress:next()
      measure(case)
    end
    results[index] = row
    if recorded then
      run.rows[#run.rows + 1] = row
      if not earlier[index] then
        outputs:write(row)
      end
    end
    if run.halted then
      run.halted = ("%s (%d more cases were not run)"):format(run.halted, #planned - index)
      break
    end
  end
  return results
end

---Measures every case that a description stands for.
---@param spec bb.Sweep
---@return bb.Results
function sweep.all(spec)
  return execute(plan(spec), spec.record ~= false)
end

---The rows that a description stands for, before anything is measured or recorded.
---@param spec bb.Sweep
---@return bb.Results
function sweep.plan(spec)
  local results = Results.new {}
  for index, case in ipairs(plan(spec)) do
    results[index] = case.row
  end
  return results
end

---Measures one case.
---@param spec bb.Sweep
---@return bb.Row
function sweep.one(spec)
  local planned = plan(spec)
  if #planned ~= 1 then
    core.refuse(("run measures one case, but this describes %d; use sweep"):format(#planned))
  end
  return execute(planned, spec.record ~= false)[1]
end

return sweep

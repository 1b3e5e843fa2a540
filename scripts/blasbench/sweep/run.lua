-- Runs a sweep: it plans every case, opens the devices and the outputs, and then measures and
-- records the cases group by group.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local header = require "blasbench.run.header"
local interleave = require "blasbench.sweep.interleave"
local measure = require "blasbench.sweep.measure"
local plan = require "blasbench.sweep.plan"
local Progress = require "blasbench.run.progress"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"

local sweep_run = {}

---@param planned bb.Planned[]
---@return bb.Row[]
local function rows_of(planned)
  local rows = {}
  for index, case in ipairs(planned) do
    rows[index] = case.row
  end
  return rows
end

---@return table<string, any>
local function make_header()
  local run = session.run
  local name = run.first_device --[[@as bb.DeviceName]]
  local info = run.settings.dry_run and { device = name } or session.device(name):info()
  if run.settings.shard then
    info.shard = table.concat(run.settings.shard, "/")
  end
  return header.new(run.command, info)
end

---Opens everything that the rows need, so that a missing device or file is found at the start.
---@param rows bb.Row[]
---@param recorded boolean
function sweep_run.prepare(rows, recorded)
  local run, outputs = session.run, session.outputs()
  if run.halted then
    core.runtime_error("nothing more is measured after " .. run.halted)
  end
  if not run.settings.dry_run then
    for _, row in ipairs(rows) do
      session.device(row.device)
    end
  end
  run.has_recorded_sweep = run.has_recorded_sweep or recorded
  if recorded and rows[1] then
    run.first_device = run.first_device or rows[1].device
    outputs:start(make_header)
  end
end

---Gives a notice if a timed case has elements, but its scalars leave the library nothing to do.
---@param rows bb.Row[]
local function notice_calls_without_work(rows)
  for _, row in ipairs(rows) do
    local empty = row.m == 0 or row.n == 0 or row.k == 0 or row.batch == 0 or (row.incx or 1) < 0
    if row.bytes == 0 and row.alpha and not empty and row.mode ~= "untimed" then
      local message = "%s does no work with alpha=%s, so its time is only that of a call"
      session.notice_once("idle", message:format(fields.summary(row), row.alpha))
      return
    end
  end
end

---@param planned bb.Planned[]
---@param recorded boolean
local function measure_all(planned, recorded)
  local run, groups = session.run, interleave.groups(planned)
  local rows = {}
  local left, left_on_device = #planned, {}
  for _, group in ipairs(groups) do
    for _, case in ipairs(group) do
      rows[#rows + 1] = case.row
      left_on_device[case.row.device] = (left_on_device[case.row.device] or 0) + 1
    end
  end

  ---@param row bb.Row
  local function finish(row)
    left = left - 1
    left_on_device[row.device] = left_on_device[row.device] - 1
    if recorded then
      if left_on_device[row.device] > 0 then
        row.cases_left = left_on_device[row.device]
      end
      session.save(row)
    end
  end

  local progress <close> = Progress.new(rows, not run.settings.quiet)
  for _, group in ipairs(groups) do
    progress:next(#group)
    run.unsaved = recorded and group or {}
    measure.group(group)
    run.unsaved = {}
    for _, case in ipairs(group) do
      if case.row.status ~= "planned" then
        finish(case.row)
      end
    end
    if run.halted then
      run.halted = ("%s (%d more cases were not run)"):format(run.halted, left)
      return
    end
  end
end

---Returns this shard's cases. Groups go round-robin with a rotating offset, so that no shard always
---gets the largest size.
---@param planned bb.Planned[]
---@param shard integer[] Its number, from 0, and the number of shards.
---@return bb.Planned[]
local function select_shard(planned, shard)
  local run, kept = session.run, {}
  local number, count = shard[1], shard[2]
  for _, group in ipairs(interleave.groups(planned)) do
    if (run.sharded_groups + run.sharded_groups // count) % count == number then
      table.move(group, 1, #group, #kept + 1, kept)
    end
    run.sharded_groups = run.sharded_groups + 1
  end
  return kept
end

---Returns the row that the record of --resume already has for a case.
---@param case bb.Planned
---@return bb.Row?
local function take_finished(case)
  local resumed = session.outputs().resumed
  if not resumed then
    return nil
  end
  local row = resumed:take(case)
  if row and row.uuid then
    local name = ("device %s"):format(row.device)
    resumed:require_same(name, row.uuid, session.device(row.device):info().uuid)
  end
  return row
end

---@param planned bb.Planned[]
---@param recorded boolean
---@return bb.Results
local function execute(planned, recorded)
  local run, rows, to_measure = session.run, rows_of(planned), {}
  sweep_run.prepare(rows, recorded)
  notice_calls_without_work(rows)
  for index, case in ipairs(planned) do
    local finished = recorded and take_finished(case)
    if finished then
      rows[index] = finished
      table.insert(run.rows, finished)
    else
      to_measure[#to_measure + 1] = case
    end
  end
  if recorded and to_measure[1] then
    session.outputs():check_resumed()
  end
  if #to_measure < #rows then
    local message = "%d of %d rows come from the record, and are not measured again"
    session.notice(message:format(#rows - #to_measure, #rows))
  end
  if run.settings.dry_run then
    if recorded then
      for _, case in ipairs(to_measure) do
        session.save(case.row)
      end
    end
    return Results.new(rows)
  end
  measure_all(to_measure, recorded)
  return Results.new(rows):filter(function(row)
    return row.status ~= "planned"
  end)
end

---Measures every case of a sweep.
---@param spec bb.Sweep
---@return bb.Results
function sweep_run.all(spec)
  local planned, recorded = plan.sweep(spec), spec.record ~= false
  local shard = session.run.settings.shard
  if recorded and shard then
    planned = select_shard(planned, shard)
  end
  return execute(planned, recorded)
end

---Returns the planned rows of a sweep. Nothing is measured or recorded.
---@param spec bb.Sweep
---@return bb.Results
function sweep_run.plan(spec)
  return Results.new(rows_of(plan.sweep(spec)))
end

---Measures a single case.
---@param spec bb.Sweep
---@return bb.Row
function sweep_run.one(spec)
  local planned, recorded = plan.sweep(spec), spec.record ~= false
  if #planned ~= 1 then
    core.usage_error(("run measures one case, but this describes %d; use sweep"):format(#planned))
  elseif recorded and session.run.settings.shard then
    session.notice_once("shard", "--shard divides sweeps; every shard measures a bb.run")
  end
  return execute(planned, recorded)[1]
end

return sweep_run

-- Runs a sweep: it plans every case, opens the devices and the outputs, takes the rows that are
-- finished already, and has the other cases measured.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local header = require "blasbench.run.header"
local interleave = require "blasbench.sweep.interleave"
local keys = require "blasbench.schema.keys"
local libraries = require "blasbench.run.libraries"
local plan = require "blasbench.sweep.plan"
local probe = require "blasbench.sweep.probe"
local Results = require "blasbench.results.results"
local schedule = require "blasbench.sweep.schedule"
local session = require "blasbench.run.session"

local sweep_run = {}

---Few runs need a worker, so this module is loaded only for those.
local function in_worker()
  return require "blasbench.sweep.in_worker"
end

---@param planned bb.Planned[]
---@return bb.Row[]
local function rows_of(planned)
  local rows = {}
  for index, case in ipairs(planned) do
    rows[index] = case.row
  end
  return rows
end

---Opens the device of each row with its library, and returns the libraries that need a worker.
---@param rows bb.Row[]
---@return table<string, boolean>
local function open_devices(rows)
  local needs_worker = {}
  for _, row in ipairs(rows) do
    local library = libraries.of(row)
    if library and needs_worker[library] == nil then
      needs_worker[library] = not libraries.can_load(row.device, library)
      if needs_worker[library] then
        in_worker().check_possible(library)
      end
    end
    if not needs_worker[library] then
      libraries.device_of(row)
    end
  end
  return needs_worker
end

---Opens everything that the rows need, so that a missing device or file is found at the start.
---@param rows bb.Row[]
---@param recorded boolean
---@return table<string, boolean> needs_worker By library.
function sweep_run.prepare(rows, recorded)
  local run, outputs = session.run, session.outputs()
  if run.halted then
    core.runtime_error("nothing more is measured after " .. run.halted)
  end
  local needs_worker = run.settings.dry_run and {} or open_devices(rows)
  run.has_recorded_sweep = run.has_recorded_sweep or recorded
  if recorded and rows[1] then
    run.first_device = run.first_device or rows[1].device
    outputs:start(function()
      for _, row in ipairs(rows) do
        run.has_keyed_header = run.has_keyed_header or libraries.is_keyed(row)
      end
      return run.task and run.task.header or header.of_rows(rows)
    end)
  end
  return needs_worker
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
---@param needs_worker table<string, boolean>
---@return bb.Row?
local function take_resumed(case, needs_worker)
  local resumed = session.outputs().resumed
  if not resumed then
    return nil
  end
  local row = resumed:take(case)
  if not row or session.run.settings.dry_run or needs_worker[libraries.of(row)] then
    return row
  end
  if row.uuid then
    local name = ("device %s"):format(row.device)
    resumed:require_same(name, row.uuid, libraries.device_of(row):info().uuid)
  end
  if libraries.is_keyed(row) and not keys.is_var(row, "library_version") then
    local version = libraries.device_of(row):info().library_version
    resumed:require_same("library_version", row.library_version, version)
  end
  return row
end

---What a worker does when it reaches cases that it has no rows for.
---@param task bb.WorkerTask
---@param planned bb.Planned[] At least one.
---@param recorded boolean
---@param needs_worker table<string, boolean>
local function begin_in_worker(task, planned, recorded, needs_worker)
  if task.kind == "library" and task.is_repeating then
    in_worker().serve_if_due(task, planned, function(cases)
      sweep_run.prepare(rows_of(cases), true)
      schedule.measure(cases, true, {})
    end)
  end
  task:begin_new_cases(recorded)
  probe.before(planned, not needs_worker[libraries.of(planned[1].row)])
end

---Replaces planned rows by those that the record of --resume or a worker's parent has.
---@param planned bb.Planned[]
---@param rows bb.Row[] The row of each case.
---@param recorded boolean
---@param needs_worker table<string, boolean>
---@return bb.Planned[] to_measure The other cases.
local function take_finished(planned, rows, recorded, needs_worker)
  local task, kind = session.run.task, recorded and "row" or "trial"
  local to_measure, resumed_count = {}, 0
  for index, case in ipairs(planned) do
    local finished = recorded and take_resumed(case, needs_worker)
    if finished then
      resumed_count = resumed_count + 1
    elseif task then
      finished = task:take(case.row, kind)
    end
    if finished then
      rows[index] = finished
      session.keep(finished, kind)
    else
      to_measure[#to_measure + 1] = case
    end
  end
  if recorded and to_measure[1] then
    session.check_resumed()
  end
  -- A worker that has got rows from an earlier one would repeat its notice.
  if resumed_count > 0 and not (task and task.rows[1]) then
    local message = "%d of %d rows come from the record, and are not measured again"
    session.notice(message:format(resumed_count, #rows))
  end
  return to_measure
end

---@param planned bb.Planned[]
---@param recorded boolean
---@return bb.Results
local function execute(planned, recorded)
  local run, rows, needs_worker = session.run, rows_of(planned), {}
  local task = run.task
  if not (task and task.kind == "library" and task.is_repeating) then
    needs_worker = sweep_run.prepare(rows, recorded)
  elseif recorded and rows[1] then
    -- A library's worker opens no device before it has cases to measure.
    run.first_device = run.first_device or rows[1].device
  end
  notice_calls_without_work(rows)
  local to_measure = take_finished(planned, rows, recorded, needs_worker)
  if run.settings.dry_run then
    if recorded then
      for _, case in ipairs(to_measure) do
        session.save(case.row)
      end
    end
    return Results.new(rows)
  elseif task and to_measure[1] then
    begin_in_worker(task, to_measure, recorded, needs_worker)
  end
  schedule.measure(to_measure, recorded, needs_worker)
  return Results.new(rows):filter(function(row)
    return row.status ~= "planned"
  end)
end

---Measures every case of a sweep. All cases are planned, and their mistakes raised, before any
---runs.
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

---Measures a single case, and returns its row.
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

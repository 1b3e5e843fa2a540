-- Running sweeps: plan every case, open the devices and the outputs, then measure row by row.
local cases = require "blasbench.sweep.expand"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local options = require "blasbench.run.options"
local own = require "blasbench.sweep.custom_impl"
local peaks = require "blasbench.rows.peaks"
local Progress = require "blasbench.run.progress"
local record = require "blasbench.rows.jsonl"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"
local values = require "blasbench.util.values"

local sweep = {}

local LONG_SWEEP, SHARED_SAMPLES, LEAST_SHARE = 100, 10000, 10

---Adds a case for each algorithm in the heuristic's list. If there is none, or in a dry run, the
---case stands for itself, so that its row can say why.
---@param planned bb.Planned[]
---@param case bb.Planned
local function add_every_algo(planned, case)
  local before, ranks = #planned, {}
  for rank = 1, session.run.settings.dry_run and 0 or core.most_ranks do
    ranks[rank] = "h" .. rank
  end
  local found = ranks[1] and core.algorithms(case.row, session.device(case.row.device), ranks) or {}
  for rank, words in ipairs(found) do
    local row = values.merge(case.row, { algo = ranks[rank], algorithm = words })
    planned[#planned + 1] = { row = row, check = case.check, patient = case.patient }
  end
  planned[before + 1] = planned[before + 1] or case
end

---One GEMM in ten does not settle within its budget, and those would take most of a long sweep's
---time. So the bursts that ask for no more share a number of samples.
---@param planned bb.Planned[]
local function share_samples(planned)
  local sharing = {}
  for _, case in ipairs(planned) do
    sharing[#sharing + 1] = case.row.mode == "burst" and not case.patient and case or nil
  end
  for _, case in ipairs(#sharing > LONG_SWEEP and sharing or {}) do
    case.enough = math.max(LEAST_SHARE, SHARED_SAMPLES // #sharing)
  end
end

---@param spec bb.Sweep
---@return bb.Planned[]
local function plan(spec)
  options.settle()
  if type(spec) ~= "table" then
    core.refuse "a sweep is a table of keys, such as { routine = 'gemm', size = 256 }"
  end
  local settings = session.run.settings
  local path = spec.cases
  if type(path) == "string" then
    spec = values.merge(spec, { cases = require("blasbench.import.csv.cases").read(path) })
  end
  local expanded = cases.expand(spec, {
    device = spec.device == nil and session.default_devices() or nil,
    seed = settings.seed,
    budget = settings.budget,
    algo = spec.tuning and "tuned",
  })
  if spec.tuning then
    require("blasbench.import.tuning").apply(expanded, spec.tuning)
  end
  local planned = {}
  for _, case in ipairs(expanded) do
    if case.tuned and not spec.tuning then
      core.refuse "algo=tuned needs tuning, the path of a record of blasbench tune"
    end
    case.check = case.check and not settings.no_check
    if case.every_algo then
      add_every_algo(planned, case)
    else
      planned[#planned + 1] = case
    end
  end
  share_samples(planned)
  return planned
end

---Opens all that the sweep needs, so that nothing is found missing halfway.
---@param rows bb.Row[]
---@param recorded boolean
function sweep.prepare(rows, recorded)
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
      info.shard = run.settings.shard and table.concat(run.settings.shard, "/")
      return record.header(run.command, info)
    end)
  end
end

---@param rivals bb.Planned[]
local function measure(rivals)
  local run, name = session.run, rivals[1].row.device
  local device = session.device(name)
  local before = rivals[1].row.recheck and { device:ecc_errors() } or {}
  local last = own.measure(rivals, device)
  local after = before[1] and { device:ecc_errors() } or {}
  run.halted = last and fields.summary(last) .. ": " .. last.reason
  for _, case in ipairs(rivals) do
    local row = case.row
    peaks.judge(row, peaks.of(name))
    if run.first_device and name ~= run.first_device then
      local info = device:info()
      row.card, row.uuid = info.card, info.uuid
    end
    if after[1] then
      row.ecc_corrected, row.ecc_uncorrected = after[1] - before[1], after[2] - before[2]
    end
    if case.enough and row.settled == false and row.samples >= case.enough then
      local message = "in a sweep this long, a time stops unsettled at about %d samples; "
        .. "--budget 0.1 gives each its full time"
      row.hurried = true
      session.notice_once("hurried", message:format(case.enough))
    end
    if row.other_processes then
      local message = "another process is using device %s, so its times may be too long"
      session.notice_once("shared " .. name, message:format(name))
    end
  end
end

---Says so if a case that has elements gives the library nothing to do.
---@param rows bb.Row[]
local function point_out_idle_calls(rows)
  for _, row in ipairs(rows) do
    local empty = row.m == 0 or row.n == 0 or row.k == 0 or row.batch == 0 or (row.incx or 1) < 0
    if row.bytes == 0 and row.alpha and not empty and row.mode ~= "untimed" then
      local message = "%s does no work with alpha=%s, so its time is only that of a call"
      session.notice_once("idle", message:format(fields.summary(row), row.alpha))
      return
    end
  end
end

---@param row bb.Row
---@return string
local function entrant_of(row)
  local words = {}
  for index, name in ipairs(fields.of_entrant) do
    words[index] = tostring(row[name])
  end
  return table.concat(words, " ")
end

---Gathers the cases that differ in nothing but their implementation, each where its first stands.
---@param planned bb.Planned[]
---@return bb.Planned[][]
local function gather_rivals(planned)
  local groups, open, compared = {}, {}, false
  local first = planned[1] and entrant_of(planned[1].row)
  for _, case in ipairs(planned) do
    compared = compared or entrant_of(case.row) ~= first
  end
  for _, case in ipairs(planned) do
    local row = case.row
    local timed_alone = row.mode == "counted" or row.mode == "untimed"
    if compared and (not timed_alone or row.routine == "kernel") then
      local shared = values.merge(row)
      for _, name in ipairs(fields.of_entrant) do
        shared[name] = nil
      end
      local id, entrant = fields.origin(shared), entrant_of(row)
      -- A case that is repeated is meant to be measured at another time.
      if not open[id] or open[id].has[entrant] or #open[id].group == core.most_rivals then
        open[id] = { group = {}, has = {} }
        groups[#groups + 1] = open[id].group
      end
      table.insert(open[id].group, case)
      open[id].has[entrant] = true
    else
      groups[#groups + 1] = { case }
    end
  end
  return groups
end

---Measures cases, or in a dry run only records them.
---@param planned bb.Planned[]
---@param recorded boolean
local function work_through(planned, recorded)
  local run, rows = session.run, {}
  local groups = run.settings.dry_run and { planned } or gather_rivals(planned)
  for _, group in ipairs(groups) do
    for _, case in ipairs(group) do
      rows[#rows + 1] = case.row
    end
  end
  local progress <close> = Progress.new(rows, not (run.settings.quiet or run.settings.dry_run))
  local left, left_on = #planned, {}
  for _, row in ipairs(rows) do
    left_on[row.device] = (left_on[row.device] or 0) + 1
  end
  for _, group in ipairs(groups) do
    if not run.settings.dry_run then
      progress:next(#group)
      run.unsaved = recorded and group or {}
      measure(group)
      run.unsaved = {}
    end
    for _, case in ipairs(group) do
      local ended = run.settings.dry_run or case.row.status ~= "planned"
      left = left - (ended and 1 or 0)
      if ended and recorded then
        local more = run.settings.dry_run and 0 or left_on[case.row.device] - 1
        left_on[case.row.device], case.row.cases_left = more, more > 0 and more or nil
        session.save(case.row)
      end
    end
    if run.halted then
      run.halted = ("%s (%d more cases were not run)"):format(run.halted, left)
      return
    end
  end
end

---This shard's cases. Rivals stay together. Each round of the deal starts one shard further on,
---or an axis as long as the shards are many would give one of them all its heavy end.
---@param planned bb.Planned[]
---@param shard integer[]
---@return bb.Planned[]
local function deal(planned, shard)
  local run, kept = session.run, {}
  for _, group in ipairs(gather_rivals(planned)) do
    if (run.dealt + run.dealt // shard[2]) % shard[2] == shard[1] then
      table.move(group, 1, #group, #kept + 1, kept)
    end
    run.dealt = run.dealt + 1
  end
  return kept
end

---The row that a resumed record has for a case.
---@param case bb.Planned
---@return bb.Row?
local function take_finished(case)
  local resumed = session.outputs().resumed
  local row = resumed and resumed:take(case)
  if resumed and row and row.uuid then
    local name = ("device %s"):format(row.device)
    resumed:require_same(name, row.uuid, session.device(row.device):info().uuid)
  end
  return row
end

---@param planned bb.Planned[]
---@param recorded boolean
---@return bb.Results
local function execute(planned, recorded)
  local run, rows, to_measure = session.run, {}, {}
  for index, case in ipairs(planned) do
    rows[index] = case.row
  end
  sweep.prepare(rows, recorded)
  point_out_idle_calls(rows)
  for index, case in ipairs(planned) do
    local earlier = recorded and take_finished(case) or nil
    rows[index], run.rows[#run.rows + 1] = earlier or case.row, earlier
    to_measure[#to_measure + 1] = not earlier and case or nil
  end
  if recorded and to_measure[1] then
    session.outputs():check_resumed()
  end
  if #to_measure < #rows then
    local message = "%d of %d rows come from the record, and are not measured again"
    session.notice(message:format(#rows - #to_measure, #rows))
  end
  work_through(to_measure, recorded)
  return Results.new(rows):filter(function(row)
    return row.status ~= "planned" or run.settings.dry_run
  end)
end

---Measures every case that a description stands for.
---@param spec bb.Sweep
---@return bb.Results
function sweep.all(spec)
  local planned, recorded = plan(spec), spec.record ~= false
  local shard = recorded and session.run.settings.shard
  return execute(shard and deal(planned, shard) or planned, recorded)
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
  elseif session.run.settings.shard and spec.record ~= false then
    session.notice_once("shard", "--shard divides sweeps; every shard measures a bb.run")
  end
  return execute(planned, spec.record ~= false)[1]
end

return sweep

-- Work on several devices at once, each in a process of its own, so that a fault on one cannot end
-- the others. Each process runs the same script again, and sends its rows back as they end.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local headers = require "blasbench.run.header"
local jsonl = require "blasbench.rows.jsonl"
local options = require "blasbench.run.options"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.Worker
---@field device bb.DeviceName
---@field process bb.Process
---@field heard number when it last sent something
---@field pending string the start of a line
---@field said? string its last line that was not for us
---@field header? table<string, any>
---@field ended? boolean
---@field done? boolean its work returned
---@field failure? string

local workers = {}

local VARIABLE, LOOK_SECONDS, EXIT_USAGE = "BLASBENCH_APART", 0.05, 2

---Sets our lines apart from whatever else the process prints.
local MARK = "\30"

---@param work fun(device: bb.DeviceName)
local function serve(work)
  local run, name = session.run, session.default_devices()[1]
  ---@param line string
  local function send(line)
    io.stdout:write(MARK, line):flush()
  end
  send(jsonl.header_line(headers.new(run.command, session.device(name):info())))
  run.on_exit, run.on_row = nil, function(row)
    send(jsonl.row_line(row))
  end
  work(name)
  send "{}\n"
  core.stop(0)
end

---A process is shown its own GPU and no other, and so knows it as 0.
---@param device bb.DeviceName
---@return string[]
local function environment_for(device)
  local variables, list = core.environment(), {}
  variables[VARIABLE] = "1"
  local variable = catalog.capabilities(device).visible_devices_variable
  if variable then
    local shown = variables[variable]
    for entry in (shown or ""):gmatch "[^,]+" do
      list[#list + 1] = entry
    end
    variables[variable] = shown and (list[device + 1] or "") or tostring(device)
  end
  return values.assignments(variables)
end

---@param device bb.DeviceName
---@return bb.Worker
local function start(device)
  local run = session.run
  local words = { run.in_host and "blasbench" or core.own_path() or "blasbench" }
  table.move(run.script, 1, #run.script, 2, words)
  local is_renumbered = catalog.capabilities(device).visible_devices_variable ~= nil
  words[#words + 1] = "--device=" .. (is_renumbered and 0 or device)
  local settings = run.settings
  words[#words + 1] = settings.library and "--library=" .. settings.library
  words[#words + 1] = settings.budget and "--budget=" .. text.of(settings.budget)
  words[#words + 1] = settings.timeout and "--timeout=" .. text.of(settings.timeout)
  words[#words + 1] = settings.seed and "--seed=" .. table.concat(settings.seed, ",")
  words[#words + 1] = settings.no_check and "--no-check" or nil
  table.move(run.arguments, 1, #run.arguments, #words + 1, words)
  local process = core.spawn(words, environment_for(device), true)
  return { device = device, process = process, heard = core.now(), pending = "" }
end

---@param worker bb.Worker
---@param row table<string, any>
local function save(worker, row)
  local run, header = session.run, worker.header or headers.new({}, {})
  row.device, row.card, row.uuid = worker.device, header.card, header.uuid
  run.first_device = run.first_device or worker.device
  session.outputs():start(function()
    local own = headers.new(run.command, { device = worker.device })
    return values.merge(header, own)
  end)
  session.save(row)
end

---@param worker bb.Worker
---@param line string
local function hear(worker, line)
  local value = jsonl.decode(line:match(MARK .. "(.*)") or "")
  if not value then
    worker.said = line:find "%S" and line:gsub("^blasbench: ", "") or worker.said
  elseif value.blasbench then
    worker.header = value
  elseif value.status then
    save(worker, value)
  else
    worker.done = true
  end
  worker.heard = value and core.now() or worker.heard
end

---@param worker bb.Worker
---@param status integer
---@param signal string?
---@return string
local function cause_of(worker, status, signal)
  if signal then
    return "its process ended by a signal: " .. signal
  elseif status == EXIT_USAGE and worker.said then
    return core.usage_error(worker.said)
  elseif status == 127 and not worker.said then
    return core.runtime_error(
      "a host needs the program blasbench on its PATH, to give each device a process"
    )
  end
  return worker.said or ("its process ended with status %d"):format(status)
end

---@param worker bb.Worker
---@param patience number
local function attend(worker, patience)
  -- What it wrote before it ended is all there once its status is.
  local status, signal = worker.process:status()
  for bytes in worker.process.read, worker.process do
    local lines = worker.pending .. bytes
    for line in lines:gmatch "([^\n]*)\n" do
      hear(worker, line)
    end
    worker.pending = lines:sub((lines:match "^.*\n()" or 1))
  end
  if status then
    worker.ended, worker.failure = true, not worker.done and cause_of(worker, status, signal) or nil
  elseif core.now() - worker.heard > patience then
    local message = ("its process gave no row for %s s, and was killed"):format(text.of(patience))
    worker.ended, worker.failure = true, not worker.done and message or nil
    worker.process:close()
  end
end

---@param devices any
---@param patience any
---@param work any
local function check_request(devices, patience, work)
  local run = session.run
  if type(devices) ~= "table" or type(patience) ~= "number" or type(work) ~= "function" then
    core.usage_error "apart takes a list of devices, the seconds to wait for a row, and a function"
  elseif not run.script then
    core.usage_error "apart runs its script again, so it needs one that blasbench has started"
  elseif run.swept then
    core.usage_error "apart runs its script again, so it can be called once, and before any sweep"
  elseif run.settings.resume or run.settings.shard or run.settings.dry_run then
    core.usage_error "work in separate processes has no --resume, --shard or --dry-run"
  end
  local seen = {}
  for _, device in ipairs(devices) do
    if math.type(device) == "float" or not core.capabilities(device) or seen[device] then
      core.usage_error(("give each device once, as a GPU's number or cpu (got %s)"):format(device))
    end
    seen[device] = true
  end
end

---Calls `work` for each device in a process of its own, and records the rows of all. A process that
---does not finish leaves an `error` row of the routine "device", as does a record's `fail`.
---@param devices bb.DeviceName[]
---@param patience number seconds without a row, after which a process is killed
---@param work fun(device: bb.DeviceName)
---@return bb.RecordFile[] a record for each device
function workers.run(devices, patience, work)
  options.finalize()
  check_request(devices, patience, work)
  if os.getenv(VARIABLE) then
    serve(work)
  end
  session.outputs()
  session.run.swept = true
  local started, processes <close> = {}, values.closing()
  for index, device in ipairs(devices) do
    started[index] = start(device)
    processes[index] = started[index].process
  end
  repeat
    core.sleep(LOOK_SECONDS)
    local busy = false
    for _, worker in ipairs(started) do
      if not worker.ended then
        attend(worker, patience)
        busy = true
      end
    end
  until not busy
  local records = {}
  for index, worker in ipairs(started) do
    ---@param reason string
    local function fail(reason)
      local row = { routine = "device", status = "error", reason = reason, reason_code = "failed" }
      save(worker, row)
    end
    if worker.failure then
      fail("no result: " .. worker.failure)
    end
    local header = values.merge(worker.header or headers.new({}, {}), { device = worker.device })
    local rows = Results.new(session.run.rows):filter { device = worker.device }
    records[index] = { header = header, rows = rows, fail = fail }
  end
  return records
end

return workers

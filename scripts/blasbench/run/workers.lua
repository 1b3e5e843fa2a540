-- Runs work on several devices at once. Each device gets its own worker process, so that a fault on
-- one cannot stop the others. A worker runs the same script again, and sends each finished row to
-- its parent as a line of JSON.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local header = require "blasbench.run.header"
local jsonl = require "blasbench.rows.jsonl"
local options = require "blasbench.run.options"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---@class bb.Worker
---@field device bb.DeviceName
---@field process bb.Process
---@field last_message_time number
---@field partial_line string Output that does not end in a newline yet.
---@field last_output? string Its last line that was not a message, such as an error.
---@field header? table<string, any>
---@field has_ended? boolean Its process has exited, or was killed.
---@field is_done? boolean Its work function has returned.
---@field failure? string Why it ended before it was done.

local workers = {}

---This environment variable tells a process that it is a worker.
local WORKER_VARIABLE = "BLASBENCH_APART"
local POLL_SECONDS = 0.05
local EXIT_USAGE, EXIT_NOT_FOUND = 2, 127

---Distinguishes a worker's messages from anything else that it prints. It is ASCII's RS.
local MESSAGE_PREFIX = "\30"

---The worker's side. It sends a header, the rows, and "{}" to say that it is done. Then it exits.
---@param work fun(device: bb.DeviceName)
local function run_as_worker(work)
  local run, name = session.run, session.default_devices()[1]
  ---@param line string
  local function send(line)
    io.stdout:write(MESSAGE_PREFIX, line):flush()
  end
  send(jsonl.header_line(header.new(run.command, session.device(name):info())))
  run.on_exit = nil
  run.on_row = function(row)
    send(jsonl.row_line(row))
  end
  work(name)
  send "{}\n"
  core.stop(0)
end

---Returns a worker's environment. It hides all GPUs but the worker's own, which then is GPU 0.
---@param device bb.DeviceName
---@return string[]
local function environment_for(device)
  local variables = core.environment()
  variables[WORKER_VARIABLE] = "1"
  local name = catalog.capabilities(device).visible_devices_variable
  if name and variables[name] then
    local visible = {}
    for entry in variables[name]:gmatch "[^,]+" do
      table.insert(visible, entry)
    end
    variables[name] = visible[device + 1] or ""
  elseif name then
    variables[name] = tostring(device)
  end
  return values.assignments(variables)
end

---Returns the command line that runs this script again on one device.
---@param device bb.DeviceName
---@return string[]
local function command_for(device)
  local run, settings = session.run, session.run.settings
  local words = { "blasbench" }
  if not run.is_embedded then
    words[1] = core.own_path() or "blasbench"
  end
  table.move(run.script_words, 1, #run.script_words, 2, words)
  local is_renumbered = catalog.capabilities(device).visible_devices_variable ~= nil
  table.insert(words, "--device=" .. (is_renumbered and 0 or device))
  if settings.library then
    table.insert(words, "--library=" .. settings.library)
  end
  if settings.budget then
    table.insert(words, "--budget=" .. text.of(settings.budget))
  end
  if settings.timeout then
    table.insert(words, "--timeout=" .. text.of(settings.timeout))
  end
  if settings.seed then
    table.insert(words, "--seed=" .. table.concat(settings.seed, ","))
  end
  if settings.no_check then
    table.insert(words, "--no-check")
  end
  return table.move(run.arguments, 1, #run.arguments, #words + 1, words)
end

---@param device bb.DeviceName
---@return bb.Worker
local function start(device)
  local process = core.spawn(command_for(device), environment_for(device), true)
  return { device = device, process = process, last_message_time = core.now(), partial_line = "" }
end

---@param worker bb.Worker
---@param row table<string, any>
local function save(worker, row)
  local run = session.run
  local worker_header = worker.header or header.new({}, {})
  row.device, row.card, row.uuid = worker.device, worker_header.card, worker_header.uuid
  run.first_device = run.first_device or worker.device
  session.outputs():start(function()
    return values.merge(worker_header, header.new(run.command, { device = worker.device }))
  end)
  session.save(row)
end

---@param worker bb.Worker
---@param line string
local function handle_line(worker, line)
  local message = jsonl.decode(line:match(MESSAGE_PREFIX .. "(.*)") or "")
  if not message then
    if line:find "%S" then
      worker.last_output = line:gsub("^blasbench: ", "")
    end
    return
  end
  if message.blasbench then
    worker.header = message
  elseif message.status then
    save(worker, message)
  else
    worker.is_done = true
  end
  worker.last_message_time = core.now()
end

---Returns why a worker failed. If the cause is not its device, this raises an error instead.
---@param worker bb.Worker
---@param status integer
---@param signal string?
---@return string
local function failure_of(worker, status, signal)
  if signal then
    return "its process ended by a signal: " .. signal
  elseif status == EXIT_USAGE and worker.last_output then
    return core.usage_error(worker.last_output)
  elseif status == EXIT_NOT_FOUND and not worker.last_output then
    return core.runtime_error(
      "a host needs the program blasbench on its PATH, to give each device a process"
    )
  end
  return worker.last_output or ("its process ended with status %d"):format(status)
end

---Handles a worker's new output, and notices whether it has exited or timed out.
---@param worker bb.Worker
---@param timeout number
local function poll(worker, timeout)
  -- Get the status first. If the process has exited, the reads below then see all of its output.
  local status, signal = worker.process:status()
  for bytes in worker.process.read, worker.process do
    local lines = worker.partial_line .. bytes
    for line in lines:gmatch "([^\n]*)\n" do
      handle_line(worker, line)
    end
    worker.partial_line = lines:sub((lines:match "^.*\n()" or 1))
  end
  if status then
    if not worker.is_done then
      worker.failure = failure_of(worker, status, signal)
    end
    worker.has_ended = true
  elseif core.now() - worker.last_message_time > timeout then
    if not worker.is_done then
      local message = "its process gave no row for %s s, and was killed"
      worker.failure = message:format(text.of(timeout))
    end
    worker.has_ended = true
    worker.process:close()
  end
end

---@param devices any
---@param timeout any
---@param work any
local function check_request(devices, timeout, work)
  local run = session.run
  if type(devices) ~= "table" or type(timeout) ~= "number" or type(work) ~= "function" then
    core.usage_error "apart takes a list of devices, the seconds to wait for a row, and a function"
  elseif not run.script_words then
    core.usage_error "apart runs its script again, so it needs one that blasbench has started"
  elseif run.has_recorded_sweep then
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

---Calls `work` for each device in its own process, and records all their rows. A process that does
---not finish leaves an `error` row with the routine "device". A script can add such a row itself,
---by calling the `fail` function of a returned record.
---@param devices bb.DeviceName[]
---@param timeout number A process is killed after this many seconds without a row.
---@param work fun(device: bb.DeviceName)
---@return bb.RecordFile[] records One for each device.
function workers.run(devices, timeout, work)
  options.finalize()
  check_request(devices, timeout, work)
  if os.getenv(WORKER_VARIABLE) then
    run_as_worker(work)
  end
  session.outputs()
  session.run.has_recorded_sweep = true
  local started = {}
  local processes <close> = values.close_list()
  for index, device in ipairs(devices) do
    started[index] = start(device)
    processes[index] = started[index].process
  end
  repeat
    core.sleep(POLL_SECONDS)
    local busy = false
    for _, worker in ipairs(started) do
      if not worker.has_ended then
        poll(worker, timeout)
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
    local worker_header = worker.header or header.new({}, {})
    records[index] = {
      header = values.merge(worker_header, { device = worker.device }),
      rows = Results.new(session.run.rows):filter { device = worker.device },
      fail = fail,
    }
  end
  return records
end

return workers

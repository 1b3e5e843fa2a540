-- bb.run_workers, which runs work on several devices at once. Each device gets its own worker
-- process, so that a fault on one cannot stop the others.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local header = require "blasbench.run.header"
local options = require "blasbench.run.options"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"
local values = require "blasbench.util.values"
local Worker = require "blasbench.run.worker"

local workers = {}

---Returns the variables of a worker. They hide all GPUs but the worker's own, which then is GPU 0.
---@param device bb.DeviceName
---@return table<string, string>
local function environment_for(device)
  local variables = {}
  local name = catalog.capabilities(device).visible_devices_variable
  local inherited = name and os.getenv(name)
  if name and inherited then
    local visible = {}
    for entry in inherited:gmatch "[^,]+" do
      table.insert(visible, entry)
    end
    variables[name] = visible[device + 1] or ""
  elseif name then
    variables[name] = tostring(device)
  end
  return variables
end

---@param record bb.RecordFile
---@param row table<string, any>
local function save(record, row)
  local run, device = session.run, record.header.device
  row.device, row.card, row.uuid = device, record.header.card, record.header.uuid
  -- The record's header describes only one of the workers.
  row.library_version = row.library_version or record.header.library_version
  run.first_device = run.first_device or device
  session.outputs():start(function()
    return values.merge(record.header, header.new(run.command, { device = device }))
  end)
  session.save(row)
end

---@param record bb.RecordFile Receives the worker's header.
---@param timeout number
---@return bb.Worker
local function start(record, timeout)
  local device = record.header.device
  local is_renumbered = catalog.capabilities(device).visible_devices_variable ~= nil
  local settings = Worker.settings_to_measure()
  settings.device = { is_renumbered and 0 or device }
  return Worker.start {
    task = { kind = "device", settings = settings },
    environment = environment_for(device),
    timeout = timeout,
    on_header = function(sent)
      record.header = values.merge(sent, { device = device })
    end,
    on_row = function(row, kind)
      if kind == "row" then
        save(record, row)
      end
    end,
  }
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

---Calls `work` for each device in its own process, records all their rows, and returns the `header`
---and the `rows` of each. A process that does not finish leaves an `error` row with the routine
---"device". A script can add such a row itself, with a result's function `fail(reason)`. Each
---process runs the script again from its start, so call this once, before any sweep. A program that
---embeds blasbench needs `blasbench` on its PATH for this.
---@param devices bb.DeviceName[]
---@param timeout number A process is killed after this many seconds without a row.
---@param work fun(device: bb.DeviceName)
---@return bb.RecordFile[] records One for each device.
function workers.run(devices, timeout, work)
  options.finalize()
  check_request(devices, timeout, work)
  local task = session.run.task
  if task and task.kind == "device" then
    local name = session.default_devices()[1]
    task:write_header(header.new(session.run.command, session.device(name):info()))
    task:serve(function()
      work(name)
    end)
  end

  session.outputs()
  session.run.has_recorded_sweep = true
  local records = {}
  local started <close> = values.close_list()
  for index, device in ipairs(devices) do
    records[index] = { header = header.new({}, { device = device }), rows = {} }
    started[index] = start(records[index], timeout)
  end
  Worker.wait_for(started)

  for index, record in ipairs(records) do
    ---@param reason string
    function record.fail(reason)
      local row = { routine = "device", status = "error", reason = reason, reason_code = "failed" }
      save(record, row)
    end
    local failure = started[index]:failure()
    if failure then
      record.fail("no result: " .. failure)
    end
    record.rows = Results.new(session.run.rows):filter { device = devices[index] }
  end
  return records
end

return workers

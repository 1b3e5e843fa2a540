-- The state of one run of a script: its settings, devices, outputs and recorded rows.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local jsonl = require "blasbench.rows.jsonl"
local keys = require "blasbench.schema.keys"
local launcher = require "blasbench.run.launcher"
local Outputs = require "blasbench.run.outputs"

---The options that every script has.
---@class bb.Settings
---@field out string[]
---@field audit? boolean
---@field audit_seed? number
---@field device? bb.DeviceName[]
---@field seed? integer[]
---@field library? string The first of --library.
---@field libraries? string[] All of them, if there are several.
---@field threads? integer[]
---@field budget? number
---@field timeout? number
---@field shard? integer[] This shard's number, from 0, and the number of shards.
---@field columns? any[] More fields for printed tables.
---@field keep_going? boolean
---@field force? boolean
---@field resume? boolean
---@field dry_run? boolean
---@field no_check? boolean
---@field quiet? boolean

---Receives the exit status and its reason. It may return a status and a reason to replace them.
---@alias bb.OnExit fun(status: integer, reason?: string): integer?, string?

---@class bb.Run
---@field settings bb.Settings
---@field command string[] The whole command line.
---@field is_embedded boolean An application runs the script, and not the blasbench program.
---@field name string The script's name, for its help.
---@field script_words? string[] The words of a command line that would start the script again.
---@field option_words string[] The words that follow those.
---@field random_seed? integer The seed of math.random, which every worker must share.
---@field summary? string
---@field arguments string[] The script's arguments, without the common options.
---@field has_read_options boolean The script has declared its options.
---@field common_options_error? string See options.check_common.
---@field on_exit? bb.OnExit
---@field report? bb.Report
---@field saved_report? table<string, any> The report, as the header of a record keeps it.
---@field sharded_groups integer How many groups of cases have been divided among the shards.
---@field default_devices? bb.DeviceName[]
---@field outputs? bb.Outputs
---@field rows bb.Row[]
---@field has_recorded_sweep boolean A sweep whose rows are recorded has started.
---@field first_device? bb.DeviceName The device that the record's header describes.
---@field notice_topics table<string, boolean> The topics on which notice_once has given a notice.
---@field peaks table<bb.DeviceName, bb.DevicePeaks>
---@field under_way? bb.UnderWay
---@field halted? string Why nothing more can be measured.
---@field has_keyed_header? boolean The header was made for rows with `library` or `threads`.
---@field last_library? string|false The `library` that the CPU last ran, or false for the default.
---@field history bb.HistoryEntry[] The finished rows, as they were before the script got them.
---@field task? bb.WorkerTask What this process is to do, if it is a worker.
---@field worker_outcome? bb.WorkerOutcome With --keep-going, how a worker has ended the script.
---@field collects_rows? boolean With --resume, the record may have rows of other sweeps.

local session = {}

---The open devices. They and their memory pools last as long as the interpreter. A later run may
---ask for another library, so they are indexed by name and library.
---@type table<string, bb.Device>
local devices = {}

---The device and the library of each of those, in the order in which they were opened.
---@type { device: bb.DeviceName, library?: string }[]
session.opened = {}

---The buffers and streams that an embedding application has lent, by name.
---@type table<string, bb.Buffer|bb.Stream>
session.lent = {}

---Starts a run. The initial settings suit an embedding application: no files and no notices.
---@param command? string[]
function session.reset(command)
  ---@type bb.Run
  session.run = {
    settings = { out = {}, quiet = true },
    command = command or {},
    is_embedded = true,
    name = "script",
    option_words = {},
    arguments = {},
    has_read_options = false,
    rows = {},
    has_recorded_sweep = false,
    sharded_groups = 0,
    notice_topics = {},
    peaks = {},
    history = {},
  }
end

---Prints a line on stderr, unless the run has --quiet.
---@param message string
function session.notice(message)
  local run = session.run
  if not run.settings.quiet and not (run.task and run.task.is_repeating) then
    local erase_progress = core.stderr_is_terminal() and "\r\27[K" or ""
    io.stderr:write(erase_progress, "blasbench: ", message, "\n")
  end
end

---@param topic string
---@param message string
function session.notice_once(topic, message)
  if not session.run.notice_topics[topic] then
    session.run.notice_topics[topic] = true
    session.notice(message)
  end
end

---@return bb.DeviceName[]
function session.default_devices()
  local run = session.run
  if not run.settings.device and not run.default_devices then
    local name = core.default_device()
    if catalog.capabilities(name).kind == "gpu" then
      name = launcher.first_gpu()
    else
      session.notice "no NVIDIA driver is installed, so the device is the CPU"
    end
    run.default_devices = { name }
  end
  return run.settings.device or run.default_devices --[[@as bb.DeviceName[] ]]
end

---Returns whether --library is meant for a device. It is for those that load the same kind of
---library as the run's first device.
---@param name bb.DeviceName
---@return boolean
function session.takes_library_option(name)
  local given = session.run.settings.device
  local first = given and given[1] or core.default_device()
  return catalog.capabilities(name).library == catalog.capabilities(first).library
end

---@param name bb.DeviceName
---@return string?
local function default_library(name)
  local task, library = session.run.task, session.run.settings.library
  if task and catalog.capabilities(name).library == task.library_kind then
    return task.library
  elseif library and session.takes_library_option(name) then
    return library
  end
  return nil
end

---Returns the device object that sweeps use, and opens the device if necessary.
---@param name bb.DeviceName
---@param library? string The default is the run's.
---@return bb.Device
function session.device(name, library)
  library = library or default_library(name)
  local id = ("%s %s %s"):format(type(name), name, library)
  if not devices[id] then
    local device = core.open(name, library)
    -- A buffer may pass between two libraries of one device, so their work must stay in order.
    for _, other in pairs(devices) do
      if other.name == device.name then
        core.use_legacy_stream(other)
        core.use_legacy_stream(device)
      end
    end
    devices[id] = device
    table.insert(session.opened, { device = name, library = library })
  end
  return devices[id]
end

---@return bb.Outputs
function session.outputs()
  local run = session.run
  if not run.outputs then
    run.outputs = Outputs.new(run.settings, run.task)
    for _, notice in ipairs(run.outputs.notices) do
      session.notice(notice)
    end
  end
  return run.outputs
end

---Returns whether this is a worker whose parent decides how to go on after a fatal case.
---@return boolean
function session.parent_goes_on()
  local task = session.run.task
  if not task or task.gives_up then
    return false
  end
  return task.kind == "library" or session.run.settings.keep_going == true
end

---Raises an error if the record of --resume has rows that this run should have taken by now.
function session.check_resumed()
  local run = session.run
  if run.outputs and not run.collects_rows then
    run.outputs:check_resumed()
  end
end

---Adds a finished row to the run, without saving it. A trial does not count for the exit status.
---@param row bb.Row
---@param kind "row"|"trial"
---@param line? string The row as a line of a record, if the caller has that.
---@return string line
function session.keep(row, kind, line)
  local run = session.run
  -- Only a record and a worker need the line, and a dry run starts no worker.
  local is_needed = not run.settings.dry_run or session.outputs():has_record()
  line = line or (is_needed and jsonl.row_line(row) or "")
  table.insert(run.history, { kind = kind, line = line, row = row, status = row.status })
  if kind == "row" then
    table.insert(run.rows, row)
  end
  return line
end

---@param row bb.Row
---@param line? string As for `keep`.
function session.save(row, line)
  session.outputs():write(session.keep(row, "row", line))
  core.deliver(row)
end

---Keeps the row of a sweep that is not recorded, if a worker may need it. A worker measures any
---other such row again.
---@param row bb.Row
function session.save_trial(row)
  local run = session.run
  if run.settings.keep_going or keys.value(row, "library") then
    local line = session.keep(row, "trial")
    if run.task then
      run.task.send("trial", line)
    end
  end
end

session.reset()

return session

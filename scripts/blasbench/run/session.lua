-- The state of one run of a script: its settings, devices, outputs and recorded rows.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local launcher = require "blasbench.run.launcher"
local Outputs = require "blasbench.run.outputs"

---The options that every script has.
---@class bb.Settings
---@field out string[]
---@field device? bb.DeviceName[]
---@field seed? integer[]
---@field library? string
---@field budget? number
---@field timeout? number
---@field shard? integer[] which part of each sweep to run, from 0, and of how many
---@field force? boolean
---@field resume? boolean
---@field dry_run? boolean
---@field no_check? boolean
---@field quiet? boolean

---Gets the exit status and its reason, and may return others.
---@alias bb.OnExit fun(status: integer, reason?: string): integer?, string?

---@class bb.Run
---@field settings bb.Settings
---@field command string[] the whole command line
---@field in_host boolean
---@field name string of the script, for its help
---@field script? string[] the words that would start it again
---@field summary? string
---@field arguments string[] those that are not common options
---@field has_read_options boolean whether the script has declared its options
---@field common_options_error? string
---@field on_exit? bb.OnExit
---@field on_row? fun(row: bb.Row)
---@field report? bb.Report
---@field sharded_groups integer How many groups of cases have been divided among the shards.
---@field default_devices? bb.DeviceName[]
---@field outputs? bb.Outputs
---@field rows bb.Row[]
---@field swept boolean whether any sweep was to be recorded
---@field first_device? bb.DeviceName the one that the record's header describes
---@field noticed table<string, boolean> the topics of the notices that come once
---@field peaks table<bb.DeviceName, bb.DevicePeaks>
---@field unsaved bb.Planned[] cases that are being measured, and are to be recorded
---@field halted? string why nothing more can be measured

local session = {}

---Open devices last as long as the interpreter, and their memory pools with them. A later run may
---ask for another library, so each goes by its name and that.
---@type table<string, bb.Device>
local devices = {}

---What a host has lent, by name.
---@type table<string, bb.Buffer|bb.Stream>
session.lent = {}

---Starts a run. Until the program gives other settings, they are a host's: no files, no notices.
---@param command? string[]
function session.reset(command)
  ---@type bb.Run
  session.run = {
    settings = { out = {}, quiet = true },
    command = command or {},
    in_host = true,
    name = "script",
    arguments = {},
    has_read_options = false,
    rows = {},
    swept = false,
    sharded_groups = 0,
    noticed = {},
    peaks = {},
    unsaved = {},
  }
end

---@param message string
function session.notice(message)
  if not session.run.settings.quiet then
    local over_progress = core.stderr_is_terminal() and "\r\27[K" or ""
    io.stderr:write(over_progress, "blasbench: ", message, "\n")
  end
end

---@param topic string
---@param message string
function session.notice_once(topic, message)
  if not session.run.noticed[topic] then
    session.run.noticed[topic] = true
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

---The engine's own object for a device.
---@param name bb.DeviceName
---@return bb.Device
function session.device(name)
  -- --library is meant for the devices that load the same kind of library as the run's first one.
  local library, given = session.run.settings.library, session.run.settings.device
  if library then
    local first = given and given[1] or core.default_device()
    if catalog.capabilities(name).library ~= catalog.capabilities(first).library then
      library = nil
    end
  end
  local key = ("%s %s %s"):format(type(name), name, library)
  devices[key] = devices[key] or core.open(name, library)
  return devices[key]
end

---@return bb.Outputs
function session.outputs()
  local run = session.run
  if not run.outputs then
    run.outputs = Outputs.new(run.settings)
    for _, notice in ipairs(run.outputs.notices) do
      session.notice(notice)
    end
  end
  return run.outputs
end

---@param row bb.Row
function session.save(row)
  table.insert(session.run.rows, row)
  session.outputs():write(row)
  core.deliver(row)
  if session.run.on_row then
    session.run.on_row(row)
  end
end

---Saves the verdicts on cases whose rivals were still being measured when the run ended.
function session.save_failures()
  for _, case in ipairs(session.run.unsaved) do
    if case.row.status ~= "planned" and case.row.status ~= "ok" then
      session.save(case.row)
    end
  end
  session.run.unsaved = {}
end

session.reset()

return session

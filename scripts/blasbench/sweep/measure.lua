-- Measures one group of interleaved cases, and completes their rows.
local core = require "blasbench.core"
local device_peaks = require "blasbench.run.device_peaks"
local fields = require "blasbench.schema.fields"
local peaks = require "blasbench.rows.peaks"
local session = require "blasbench.run.session"
local values = require "blasbench.util.values"

local measure = {}

---Loads a custom implementation, or marks its row as unsupported.
---@param case bb.Planned
---@param device bb.Device
---@param resources any[]
local function load_runner(case, device, resources)
  local runner, row = case.runner, case.row
  if not runner then
    return
  end
  local reason = runner.unsupported
  if not reason and runner.load then
    reason = runner.load(row, device, resources)
  end
  if reason then
    row.status, row.reason, row.reason_code = "unsupported", reason, "unsupported"
  end
end

---Launches a kernel once with other arguments. Only a failure reaches its row.
---@param case bb.Planned
---@param layout bb.Layout
---@param device bb.Device
---@return boolean can_continue
local function launch_once(case, layout, device)
  local resources <close> = values.close_list()
  local untimed = values.merge(case.row, { mode = "untimed" })
  local runner = case.runner.bind(resources, layout)
  local request = { row = untimed, check = case.check, runner = runner }
  local stopped_at = core.measure({ request }, device, session.run.settings.timeout)
  if untimed.status ~= "ok" then
    local row = case.row
    row.status, row.reason, row.reason_code = untimed.status, untimed.reason, untimed.reason_code
  end
  return not stopped_at
end

---Compares the outputs of the kernels that have no reference with each other.
---@param group bb.Planned[]
---@param device bb.Device
---@return bb.Row? stopped_at The row at which the run must stop.
local function cross_check(group, device)
  local cases, stopped_at = {}, nil
  for _, case in ipairs(group) do
    local needs_it = case.runner and case.runner.needs_cross_check
    if needs_it and case.check and case.row.status == "planned" then
      table.insert(cases, case)
    end
  end
  if cases[1] then
    require("blasbench.kernel.cross_check").run(cases, device, function(case, layout)
      if not launch_once(case --[[@as bb.Planned]], layout, device) then
        stopped_at = case.row
      end
      return not stopped_at
    end)
  end
  return stopped_at
end

---@param group bb.Planned[]
---@param device bb.Device
---@return bb.Row? stopped_at The row at which the run must stop.
local function check_and_time(group, device)
  local resources <close> = values.close_list()
  for _, case in ipairs(group) do
    load_runner(case, device, resources)
  end
  local stopped_at = cross_check(group, device)
  if stopped_at then
    return stopped_at
  end
  local requests = {}
  for _, case in ipairs(group) do
    if case.row.status == "planned" then
      table.insert(requests, {
        row = case.row,
        check = case.check,
        max_samples = case.max_samples,
        runner = case.runner and case.runner.bind(resources),
      })
    end
  end
  if requests[1] then
    return core.measure(requests, device, session.run.settings.timeout)
  end
  return nil
end

---Tells the user if a row's time may be unreliable.
---@param case bb.Planned
local function give_timing_notices(case)
  local row = case.row
  if case.max_samples and row.settled == false and row.samples >= case.max_samples then
    local message = "in a sweep this long, a time stops unsettled at about %d samples; "
      .. "--budget 0.1 gives each its full time"
    row.hurried = true
    session.notice_once("hurried", message:format(case.max_samples))
  end
  if row.other_processes then
    local message = "another process is using device %s, so its times may be too long"
    session.notice_once("shared " .. row.device, message:format(row.device))
  end
end

---A script's var may have the name of a result field that is newer than the script. The var wins.
---@param group bb.Planned[] Its cases all have the same vars.
---@return table restorer Puts the vars back into the rows when it is closed.
local function protect_vars(group)
  local saved = {}
  for name in fields.vars(group[1].row) do
    saved[name] = group[1].row[name]
  end
  return setmetatable({}, {
    __close = function()
      for _, case in ipairs(group) do
        for name, value in pairs(saved) do
          case.row[name] = value
        end
      end
    end,
  })
end

---Sets the run's `halted` if nothing more can be measured. Unfinished rows stay "planned".
---@param group bb.Planned[]
function measure.group(group)
  local run, name = session.run, group[1].row.device
  local device = session.device(name)
  local _ <close> = protect_vars(group)
  local corrected_before, uncorrected_before, corrected, uncorrected
  if group[1].row.recheck then
    corrected_before, uncorrected_before = device:ecc_errors()
  end
  local stopped_at = check_and_time(group, device)
  if corrected_before then
    corrected, uncorrected = device:ecc_errors()
  end
  if stopped_at then
    run.halted = fields.summary(stopped_at) .. ": " .. stopped_at.reason
  end
  for _, case in ipairs(group) do
    local row = case.row
    peaks.compare_row(row, device_peaks.of(name))
    -- The record's header describes only the first device.
    if run.first_device and name ~= run.first_device then
      local info = device:info()
      row.card, row.uuid = info.card, info.uuid
    end
    if corrected then
      row.ecc_corrected = corrected - corrected_before
      row.ecc_uncorrected = uncorrected - uncorrected_before
    end
    give_timing_notices(case)
  end
end

return measure

-- The peaks that this run uses for each device: the built-in ones, or those that a script gives.
local core = require "blasbench.core"
local peaks = require "blasbench.rows.peaks"
local session = require "blasbench.run.session"
local values = require "blasbench.util.values"

local device_peaks = {}

---@param name bb.DeviceName
---@return bb.DevicePeaks
function device_peaks.of(name)
  local known = session.run.peaks
  known[name] = known[name] or peaks.from_info(session.device(name):info())
  return known[name]
end

---@param name string
---@param value any
local function check_rate(name, value)
  if type(value) ~= "number" or not (value > 0 and value < math.huge) then
    local got = type(value) == "number" and value or "a " .. type(value)
    core.usage_error(("peaks: %s must be a number above 0 (got %s)"):format(name, got))
  end
end

---@param own any
local function check_own(own)
  local form = "peaks takes a table such as { gbps = 1008, gflops = { bf16 = 165e3 } }"
  if type(own) ~= "table" or type(own.gflops or {}) ~= "table" then
    core.usage_error(form)
  end
  for name, value in pairs(own) do
    if name == "gbps" then
      check_rate(name, value)
    elseif name ~= "gflops" then
      core.usage_error(form)
    end
  end
  local names = table.concat(peaks.KINDS, ", ")
  for kind, value in pairs(own.gflops or {}) do
    if not (", " .. names .. ","):find(" " .. tostring(kind) .. ",", 1, true) then
      core.usage_error(("peaks: gflops has no '%s'; its names are %s"):format(kind, names))
    end
    check_rate("gflops." .. kind, value)
  end
end

---A copy of a device's peaks, after any of a script's own have taken their place.
---@param name bb.DeviceName
---@param own? bb.Peaks
---@return bb.Peaks
function device_peaks.update(name, own)
  local roofs = session.run.settings.dry_run and peaks.from_info {} or device_peaks.of(name)
  if own then
    check_own(own)
    if own.gbps then
      roofs.gbps, roofs.source.gbps = own.gbps, "script"
    end
    for kind, rate in pairs(own.gflops or {}) do
      roofs.gflops[kind], roofs.source[kind] = rate, "script"
    end
    if not (roofs.gbps and next(roofs.gflops) or session.run.settings.dry_run) then
      session.notice "rows get a share of the peak only when both gbps and their gflops are known"
    end
  end
  return { gbps = roofs.gbps, gflops = values.merge(roofs.gflops) }
end

return device_peaks

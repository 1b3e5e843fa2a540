-- The peaks that this run uses for each device: the built-in ones, or those that a script gives.
local core = require "blasbench.core"
local peaks = require "blasbench.rows.peaks"
local session = require "blasbench.run.session"
local values = require "blasbench.util.values"

local device_peaks = {}

---@param name bb.DeviceName
---@param device? bb.Device That device, if it is open with a library other than the default one.
---@return bb.DevicePeaks
function device_peaks.of(name, device)
  local known = session.run.peaks
  known[name] = known[name] or peaks.from_info((device or session.device(name)):info())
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

---@param overrides any
local function check_overrides(overrides)
  local usage = "peaks takes a table such as { gbps = 1008, gflops = { bf16 = 165e3 } }"
  if type(overrides) ~= "table" or type(overrides.gflops or {}) ~= "table" then
    core.usage_error(usage)
  end
  for name, value in pairs(overrides) do
    if name == "gbps" then
      check_rate(name, value)
    elseif name ~= "gflops" then
      core.usage_error(usage)
    end
  end
  local names = table.concat(peaks.KINDS, ", ")
  for kind, value in pairs(overrides.gflops or {}) do
    if not (", " .. names .. ","):find(" " .. tostring(kind) .. ",", 1, true) then
      core.usage_error(("peaks: gflops has no '%s'; its names are %s"):format(kind, names))
    end
    check_rate("gflops." .. kind, value)
  end
end

---Replaces some of a device's peaks by those that a script gives, and returns a copy of them all.
---@param name bb.DeviceName
---@param overrides? bb.Peaks
---@return bb.Peaks
function device_peaks.update(name, overrides)
  local is_dry_run = session.run.settings.dry_run
  local current = is_dry_run and peaks.from_info {} or device_peaks.of(name)
  if overrides then
    check_overrides(overrides)
    if overrides.gbps then
      current.gbps, current.source.gbps = overrides.gbps, "script"
    end
    for kind, rate in pairs(overrides.gflops or {}) do
      current.gflops[kind], current.source[kind] = rate, "script"
    end
    local has_both = current.gbps and next(current.gflops)
    if not has_both and not is_dry_run then
      session.notice "rows get a share of the peak only when both gbps and their gflops are known"
    end
  end
  return { gbps = current.gbps, gflops = values.merge(current.gflops) }
end

return device_peaks

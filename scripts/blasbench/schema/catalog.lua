-- Looking up routines, precisions and presets.
local core = require "blasbench.core"
local text = require "blasbench.util.text"

local catalog = {}

---@type table<string, bb.Routine>
local by_name = { kernel = core.free_routine }
for _, routine in ipairs(core.routines) do
  by_name[routine.name] = routine
  for _, entry in ipairs(routine.entries) do
    by_name[entry.name] = routine
  end
end

local BYTES = { f64 = 8, cf32 = 8, cf64 = 16, f32 = 4, tf32 = 4, f16 = 2, bf16 = 2, e2m1 = 0.5 }

---@param input string a type that gemm's A and B can have
---@return number
function catalog.element_bytes(input)
  return BYTES[input] or 1
end

---The routine of this name, or with an entry point of this name.
---@param name any
---@return bb.Routine
function catalog.routine(name)
  if name == nil then
    core.refuse "routine is missing; give one such as gemm, or see blasbench list"
  end
  local narrow = tostring(name):lower():match "^(.*)_64$"
  if by_name[narrow] then
    core.refuse(("%s is routine=%s with int64=true"):format(name, narrow))
  end
  return by_name[tostring(name):lower()]
    or core.refuse(text.unknown("routine", name, text.sorted_keys(by_name), "see blasbench list"))
end

---@type table<string, bb.Precision>
catalog.precision_named = {}
for _, precision in ipairs(core.precisions) do
  catalog.precision_named[precision.name] = precision
end

---What a routine's methods take and return.
---@param routine bb.Routine
---@param pointer_mode? "host"|"device" host, unless it is given
---@return bb.Argument[] parameters
---@return bb.Argument[] results
function catalog.signature(routine, pointer_mode)
  if type(routine) ~= "table" or not routine.arguments then
    core.refuse "signature takes a routine, such as bb.routine 'gemv'"
  end
  local parameters, results = {}, {}
  for _, argument in ipairs(routine.arguments) do
    local on_host = argument.place == "host" or argument.place and pointer_mode ~= "device"
    local returned = on_host and argument.kind:find "out"
    results[#results + 1] = returned and argument or nil
    parameters[#parameters + 1] = not (returned and argument.kind == "out") and argument or nil
  end
  return parameters, results
end

---@class bb.Preset
---@field name string
---@field summary string the first line of its source
---@field source string

---@return bb.Preset[]
function catalog.presets()
  local presets = {}
  for _, key in ipairs(text.sorted_keys(core.sources)) do
    local name, source = key:match "^presets%.(.*)", core.sources[key]
    if name then
      presets[#presets + 1] =
        { name = name, summary = source:match "^%-%- ([^\n]*)", source = source }
    end
  end
  return presets
end

---@param name string
---@return bb.Preset
function catalog.preset(name)
  local names = {}
  for index, preset in ipairs(catalog.presets()) do
    if preset.name == name then
      return preset
    end
    names[index] = preset.name
  end
  return core.refuse(
    text.unknown("command", name, names, "the commands are " .. table.concat(names, ", "))
  )
end

return catalog

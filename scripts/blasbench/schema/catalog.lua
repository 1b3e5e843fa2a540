-- Looks up routines, types, devices and presets by name.
local core = require "blasbench.core"
local text = require "blasbench.util.text"

local catalog = {}

---@type table<string, bb.Routine>
local by_name = {
  [core.custom_kernel_routine.name] = core.custom_kernel_routine,
  [core.script_routine.name] = core.script_routine,
}

---A script may describe its work with these keys. The core makes no use of them.
catalog.SCRIPT_SIZES = { "m", "n", "k", "nrhs", "batch" }
for _, name in ipairs(catalog.SCRIPT_SIZES) do
  core.script_routine.has[name] = true
end

---Our name for each function of cuBLAS and CBLAS, by that function's name in lower case.
---@type table<string, string>
local name_of_symbol = {}

for _, routine in ipairs(core.routines) do
  by_name[routine.name] = routine
  for _, entry in ipairs(routine.entries) do
    by_name[entry.name] = routine
    local symbol = entry.symbol:lower()
    name_of_symbol[symbol], name_of_symbol[symbol:gsub("_v2$", "")] = entry.name, entry.name
    name_of_symbol["cblas_" .. entry.name] = entry.name
  end
end

---Returns our name of a routine or an entry point, which may be given in any letter case, or as the
---library's function: "sgemm" for "cublasSgemm_v2".
---@param name any
---@return string
function catalog.plain_name(name)
  name = tostring(name):lower()
  return name_of_symbol[name] or name
end

---Returns the size of an element in bytes, such as 0.5 for e2m1, or nil for an unknown type.
---@param type string
---@return number?
function catalog.element_bytes(type)
  return core.element_bytes[type]
end

---Returns the element type of a case's first input.
---@param row table<string, any>
---@return string
function catalog.input_type(row)
  local precision = catalog.precision_by_name[row.type] or {}
  return row.atype or row.xtype or precision.input or row.type
end

---Returns the type in which a case's alpha and beta are passed, or nil if it has neither.
---@param row table<string, any>
---@return string?
function catalog.scalar_type(row)
  local alpha = core.passed(row).alpha
  return alpha and alpha.type
end

---@type table<bb.DeviceName, bb.Capabilities>
local capabilities_of = {}

---Returns what a device is and what it can do, without opening it. Do not change the table.
---@param device bb.DeviceName
---@return bb.Capabilities
function catalog.capabilities(device)
  if not capabilities_of[device] then
    local found, message = core.capabilities(device)
    if not found then
      core.usage_error(message --[[@as string]])
    end
    capabilities_of[device] = found
  end
  return capabilities_of[device]
end

---Like `routine`, but the name must be in lower case, and an unknown name gives nil.
---@param name any
---@return bb.Routine?
function catalog.find_routine(name)
  return by_name[name]
end

---Returns the routine that has this name, or that has an entry point of this name. An unknown name
---is a usage error.
---@param name any
---@return bb.Routine
function catalog.routine(name)
  if by_name[name] then
    return by_name[name]
  elseif name == nil then
    core.usage_error "routine is missing; give one such as gemm, or see blasbench list"
  end
  local without_64 = tostring(name):lower():match "^(.*)_64$"
  if without_64 and by_name[catalog.plain_name(without_64)] then
    local message = "%s is routine=%s with int64=true"
    core.usage_error(message:format(name, catalog.plain_name(without_64)))
  elseif catalog.plain_name(name) == "cublasltmatmul" then
    core.usage_error(("%s is routine=gemm with impl=cublaslt"):format(name))
  end
  local routine = by_name[catalog.plain_name(name)]
  if not routine then
    core.usage_error(text.unknown("routine", name, text.sorted_keys(by_name), "see blasbench list"))
  end
  return routine
end

---@type table<string, bb.Precision>
catalog.precision_by_name = {}
for _, precision in ipairs(core.precisions) do
  catalog.precision_by_name[precision.name] = precision
end

---@param routine bb.Routine
---@param indices integer[]
---@return bb.Argument[]
local function arguments_at(routine, indices)
  local arguments = {}
  for position, index in ipairs(indices) do
    arguments[position] = routine.arguments[index]
  end
  return arguments
end

---Returns the arguments that a routine's methods take, and those that they return.
---@param routine bb.Routine
---@param pointer_mode? "host"|"device" The default is "host".
---@return bb.Argument[] parameters
---@return bb.Argument[] results
function catalog.signature(routine, pointer_mode)
  if type(routine) ~= "table" or not routine.arguments then
    core.usage_error "signature takes a routine, such as bb.routine 'gemv'"
  end
  local parameters, results = core.signature(routine.name, pointer_mode or "host")
  return arguments_at(routine, parameters), arguments_at(routine, results)
end

---@class bb.Preset
---@field name string
---@field summary string The first line of its source.
---@field source string

---Returns the list of all commands.
---@return bb.Preset[]
function catalog.presets()
  local presets = {}
  for _, module in ipairs(text.sorted_keys(core.sources)) do
    local name = module:match "^presets%.(.*)"
    if name then
      local source = core.sources[module]
      presets[#presets + 1] =
        { name = name, summary = source:match "^%-%- ([^\n]*)", source = source }
    end
  end
  return presets
end

---Returns one command, with its `name` and its `source`.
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
  return core.usage_error(
    text.unknown("command", name, names, "the commands are " .. table.concat(names, ", "))
  )
end

return catalog

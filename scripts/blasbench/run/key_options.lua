-- Declares the keys of a sweep as options of the command line.
local catalog = require "blasbench.schema.catalog"
local keys = require "blasbench.schema.keys"
local options = require "blasbench.run.options"

local key_options = {}

---The heading in --help for each group of keys.
local HEADING_OF_GROUP = {
  type = "Types", dimension = "Sizes", flag = "Arguments", step = "Layout", layout = "Layout",
  lt = "cuBLASLt", handle = "Settings of the handle", method = "Timing",
}

---The headings of the keys that do not go with their group.
local HEADING_OF_KEY = {}
for heading, names in pairs {
  Types = "type",
  Sizes = "size group_m group_n group_k batch",
  Arguments = "alpha beta a b c s d1 d2 x1 y1 int64",
  Timing = "seconds precision raw",
  Data = "fill amplitude exponent_span condition",
  Checks = "check recheck end_to_end hash_output",
} do
  for name in names:gmatch "%S+" do
    HEADING_OF_KEY[name] = heading
  end
end

local UNITS = {
  workspace = "bytes", aligna = "bytes", alignb = "bytes", alignc = "bytes", alignx = "bytes",
  aligny = "bytes", seconds = "seconds", precision = "fraction",
}

---@param key bb.Key
---@return bb.Option
local function option_for(key)
  local help = key.help
  if key.choices then
    help = help .. ": " .. table.concat(key.choices, ", ")
  end
  if key.default ~= nil then
    help = ("%s (default: %s)"):format(help, key.default)
  end
  return {
    nil,
    help,
    kind = key.is_real and "reals" or nil,
    unit = UNITS[key.name],
    group = HEADING_OF_KEY[key.name] or HEADING_OF_GROUP[key.group],
  }
end

---Declares --cases, and the keys of a sweep as options that take lists.
---@param routine? string Declares only this routine's keys, and not `routine` itself.
---@param with_newer_keys? boolean With true, it declares every key. Otherwise it leaves out those
---that are newer than version 0.1.0, so that a script's options may have their names.
---@return table<string, bb.Option>
function key_options.declare(routine, with_newer_keys)
  local has = routine and catalog.routine(routine).has or {}
  local declared = {
    cases = { nil, "a CSV file with a case on each line, or - for stdin", kind = "string" },
  }
  for _, key in ipairs(keys.list) do
    local is_left_out = key.group == "kernel" or options.is_common(key.name)
      or key.name == "data" or (key.var_may_shadow and not with_newer_keys)
      or (key.lists and has.group_count == false)
    if has[key.name] ~= false and not is_left_out then
      declared[key.name] = option_for(key)
    end
  end
  declared.label.kind = "strings"
  if routine then
    declared.routine = nil
  end
  return declared
end

return key_options

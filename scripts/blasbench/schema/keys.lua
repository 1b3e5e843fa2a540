-- The table of keys: everything that can describe a case. Most come from the core's own table, and
-- the rest belong to the Lua side.
local core = require "blasbench.core"
local text = require "blasbench.util.text"

local keys = {}

---In the order of a sweep's axes, from the slowest to the fastest.
---@type bb.Key[]
keys.list = {}

---@type table<string, bb.Key>
keys.by_name = {}

---@type string[]
keys.names = {}

---@param key bb.Key
local function append(key)
  table.insert(keys.list, key)
  table.insert(keys.names, key.name)
  keys.by_name[key.name] = key
end

---@param name string
---@param help string
---@param default? any
local function add(name, help, default)
  append { name = name, group = "engine", help = help, default = default }
end

---@param ... string
local function add_core_groups(...)
  for _, group in ipairs { ... } do
    for _, key in ipairs(core.keys) do
      if key.group == group then
        append(key)
      end
    end
  end
end

---Only some modes have these keys, so their defaults are in the help and not in every row.
---@param name string
---@param help string
local function add_sampling_key(name, help)
  add(name, ("%s; %s unless given"):format(help, text.of(core.sampling_defaults[name])))
end

add("label", "a name for the case")
add("count", "how often an application makes this call")
add("device", "a GPU's number, or cpu")
add("routine", "a family such as gemm, or an entry point such as sgemm")
add("type", "precision; f32 unless the routine or atype says otherwise")
add_core_groups "type"
add("size", "every dimension that is not given")
add_core_groups("dimension", "flag", "step")
for _, number in ipairs(core.numbers) do
  add(number.name, number.help, number.default)
end
add_core_groups("layout", "lt", "handle", "method")
add_sampling_key("seconds", "how long a sustained load is held")
add_sampling_key("precision", "of a burst or latency time, at which sampling stops")
add_sampling_key("budget", "seconds after which that sampling stops anyway")
add("raw", "whether the row has its samples", false)
add("recheck", "whether results are checked all through a sustained load", false)
add("amplitude", "of the fill: the bound of uniform data, or the deviation of normal")
add("check", "whether the result is checked", true)
add("impl", "cublas or cublaslt on a GPU; cblas or reference on the CPU")
append { name = "defines", group = "kernel", help = "of a kernel, as in FAST=1;TILE=16" }
append {
  name = "block", group = "kernel", help = "a kernel's threads in a block, as in 256 or 16x16",
}
append { name = "grid", group = "kernel", help = "its blocks" }
append {
  name = "shared", group = "kernel", help = "its bytes of dynamic shared memory", default = 0,
}

---The entries of a sweep's table that shape the sweep, and belong to no case.
keys.of_sweep = { "cases", "vars", "where", "record", "tuning" }

---Returns whether a key that a row has holds the value that it would get if it were left out.
---@param row table<string, any>
---@param key bb.Key
---@return boolean
function keys.is_default(row, key)
  local name, value = key.name, row[key.name]
  return value == key.default
    or name == "algo" and value == "h1"
    or name == "out_of_place" and row.ctype ~= row.outtype
    or name == "ldd" and value == row.ldc
end

return keys

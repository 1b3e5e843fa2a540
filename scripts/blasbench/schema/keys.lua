-- The table of keys: everything that can describe a case. Most come from the core's own table.
-- The rest are declared here, and bindings/engine/case.c reads some of those.
local core = require "blasbench.core"
local text = require "blasbench.util.text"

local keys = {}

---All keys in the order of a sweep's loops, from the outermost to the innermost.
---@type bb.Key[]
keys.list = {}

---@type table<string, bb.Key>
keys.by_name = {}

---@type string[]
keys.names = {}

---The index of each key in `list`, by its name.
---@type table<string, integer>
local position_of = {}

---@param key bb.Key
local function append(key)
  table.insert(keys.list, key)
  table.insert(keys.names, key.name)
  keys.by_name[key.name], position_of[key.name] = key, #keys.list
end

---@param name string
---@param help string
---@param default? any
local function add(name, help, default)
  append { name = name, group = "engine", help = help, default = default }
end

---Adds a key whose values need not be whole numbers.
---@param name string
---@param help string
---@param default? number
local function add_real(name, help, default)
  append { name = name, group = "engine", help = help, default = default, is_real = true }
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

---Adds a key that only some timing modes use. Its default is in its help text, not in every row.
---@param name string
---@param help string
local function add_sampling_key(name, help)
  add_real(name, ("%s; %s unless given"):format(help, text.of(core.sampling_defaults[name])))
end

---Adds a key that is newer than some scripts. A var of the same name takes its place.
---@param name string
---@param help string
local function add_new(name, help)
  append { name = name, group = "engine", help = help, var_may_shadow = true, is_of_run = true }
end

add("label", "a name for the case")
add("count", "how often an application makes this call")
add("device", "a GPU's number, or cpu")
add_new("library", "the cuBLAS or CBLAS file to load")
add_new("threads", "how many threads the CPU's library uses")
add("routine", "a family such as gemm, or an entry point such as sgemm")
add("type", "precision; f32 unless the routine or atype says otherwise")
add_core_groups "type"
add("size", "every dimension that is not given, or a shape such as 64x32x16")
add_core_groups "dimension"
for _, size in ipairs { "m", "n", "k" } do
  local help = ("the %s of each group of a grouped routine, as in 3/40/17"):format(size)
  append {
    name = "group_" .. size, group = "engine", help = help, var_may_shadow = true, lists = size,
  }
end
add_core_groups("flag", "step")
for _, number in ipairs(core.numbers) do
  add_real(number.name, number.help, number.default)
end
add_core_groups("layout", "lt", "handle", "method")
add_sampling_key("seconds", "how long a sustained load is held")
add_sampling_key("precision", "the relative uncertainty of a time at which sampling stops")
add_sampling_key("budget", "seconds after which burst or latency sampling stops anyway")
add("raw", "whether the row has its samples", false)
add("recheck", "whether results are checked all through a sustained load", false)
add_real("amplitude", "the bound of uniform data, the deviation of normal, or a factor on integers")
add_new("data", "your own operands, as in A=a.npy")
add("check", "whether the result is checked", true)
add_new("end_to_end", "whether a product's error is also measured from its unrounded inputs")
add_new("hash_output", "whether the row has a digest of the bits of its output")
add_new("audit", "whether a time is compared with checked calls on new data, as your own code's is")
add_new("audit_seed", "the seed of that data, to see a failure again; random unless given")
add("impl", "cublas or cublaslt on a GPU; cblas or reference on the CPU; or FILE.lua with your own")
append { name = "defines", group = "kernel", help = "a kernel's macros, as in FAST=1;TILE=16" }
append {
  name = "block", group = "kernel", help = "a kernel's threads in a block, as in 256 or 16x16",
}
append { name = "grid", group = "kernel", help = "a kernel's blocks in the grid" }
append {
  name = "shared", group = "kernel", help = "a kernel's bytes of dynamic shared memory",
  default = 0,
}
append {
  name = "cluster", group = "kernel", help = "a kernel's blocks in a cluster",
  var_may_shadow = true, is_of_run = true,
}

---The entries of a sweep's table that control the sweep itself. They are not keys of a case.
keys.sweep_controls = { "cases", "vars", "where", "record", "tuning" }

---A sweep or an entry of its `cases` may have these. They are never axes, and the functions among
---them are not functions of the case. A var of the same name takes the place of one.
keys.case_controls = { "validate", "setup", "flops", "bytes" }

---Returns whether the loop of one key is outside that of another.
---@param name string
---@param other string
---@return boolean
function keys.is_before(name, other)
  return position_of[name] < position_of[other]
end

---Returns whether a name is that of a leading dimension, an increment or a stride.
---@param name string
---@return boolean
function keys.is_spacing(name)
  local key = keys.by_name[name]
  return key ~= nil and (key.group == "step" or (name:find "^ld" or name:find "^stride") ~= nil)
end

---Returns whether a row has a var of this name.
---@param row table<string, any>
---@param name string
---@return boolean
function keys.is_var(row, name)
  local vars = row.vars
  return type(vars) == "string" and ("," .. vars .. ","):find("," .. name .. ",", 1, true) ~= nil
end

---Returns the key of this name, or nil if there is none, or if a var of the row has taken the name.
---@param name any
---@param row table<string, any>
---@return bb.Key?
function keys.find(name, row)
  local key = keys.by_name[name]
  if key and key.var_may_shadow and keys.is_var(row, name) then
    return nil
  end
  return key
end

---Returns a row's value of a key that a var may shadow.
---@param row table<string, any>
---@param name string
---@return any
function keys.value(row, name)
  if row[name] == nil or not keys.find(name, row) then
    return nil
  end
  return row[name]
end

---Returns whether the row's value of a key is the one that it would get if the key were left out.
---@param row table<string, any>
---@param key bb.Key
---@return boolean
function keys.is_default(row, key)
  local name, value = key.name, row[key.name]
  if value == key.default then
    return true
  elseif name == "algo" then
    return value == "h1"
  elseif name == "out_of_place" then
    -- A result whose type differs from C's is always out of place.
    return row.ctype ~= row.outtype
  elseif name == "ldd" then
    return value == row.ldc
  end
  return false
end

return keys

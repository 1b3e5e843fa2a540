-- The names in a case and in a row: which there are, their order, and what makes two rows one case.
local core = require "blasbench.core"
local text = require "blasbench.util.text"

---One case and its result. docs/results.md lists the fields.
---@class bb.Row
---@field routine string
---@field type string
---@field impl string
---@field device bb.DeviceName
---@field status "ok"|"wrong"|"unsupported"|"error"|"planned"
---@field reason? string
---@field time_us? number
---@field gflops? number
---@field gbps? number
---@field flops number
---@field bytes number
---@field checked boolean
---@field error_ratio? number
---@field [string] any

local fields = {}

---The keys of a case, from the slowest axis of a sweep to the fastest.
---@type bb.Key[]
fields.keys = {}

---@param name string
---@param help string
---@param default? any
local function add(name, help, default)
  fields.keys[#fields.keys + 1] = { name = name, group = "engine", help = help, default = default }
end

---@param ... string
local function add_groups(...)
  for _, group in ipairs { ... } do
    for _, key in ipairs(core.keys) do
      if key.group == group then
        fields.keys[#fields.keys + 1] = key
      end
    end
  end
end

add("label", "a name for the case")
add("count", "how often an application makes this call")
add("device", "a GPU's number, or cpu")
add("routine", "a family such as gemm, or an entry point such as sgemm")
add("type", "precision; f32 unless the routine or atype says otherwise")
add_groups "type"
add("size", "every dimension that is not given")
add_groups("dimension", "flag", "step")
add("alpha", "a number, or a string such as 1+2i", 1)
add("beta", "a number, or a string such as 1+2i", 0)
add("c", "the cosine of a rotation", 0.6)
add("s", "its sine", 0.8)
local inputs = { { "a", 3 }, { "b", 4 }, { "d1", 2 }, { "d2", 3 }, { "x1", 3 }, { "y1", 4 } }
for _, input in ipairs(inputs) do
  add(input[1], "an input of " .. (#input[1] == 1 and "rotg" or "rotmg"), input[2])
end
add_groups("layout", "lt", "handle", "method")
add("seconds", "how long a sustained load is held; 4 unless given")
add("precision", "of a burst or latency time, at which sampling stops; 0.005 unless given")
add("budget", "seconds after which that sampling stops anyway; 0.1 unless given")
add("raw", "whether the row has its samples", false)
add("recheck", "whether results are checked all through a sustained load", false)
add("amplitude", "of the fill: the bound of uniform data, or the deviation of normal")
add("check", "whether the result is checked", true)
add("impl", "cublas or cublaslt on a GPU; cblas or reference on the CPU")
for _, key in ipairs {
  { name = "defines", help = "of a kernel, as in FAST=1;TILE=16" },
  { name = "block", help = "a kernel's threads in a block, as in 256 or 16x16" },
  { name = "grid", help = "its blocks" },
  { name = "shared", help = "its bytes of dynamic shared memory", default = 0 },
} do
  key.group, fields.keys[#fields.keys + 1] = "kernel", key
end

---@type table<string, bb.Key>
fields.key = {}
---@type string[]
fields.key_names = {}
for index, key in ipairs(fields.keys) do
  fields.key[key.name], fields.key_names[index] = key, key.name
end

---What a row has besides its case's keys.
fields.results = {
  "vars", "card", "uuid", "symbol", "algorithm", "algo_in_full", "tuned", "emulated",
  "mantissa_bits", "workspace_bytes",
  "status", "reason", "time_us", "min_us", "p20_us", "median_us", "max_us", "noise", "uncertainty",
  "settled", "hurried", "samples", "calls", "method", "copies", "flushed", "rivals", "flops",
  "bytes", "footprint", "gflops", "gbps", "pct_peak", "bound", "in_l2", "peak_gflops", "peak_gbps",
  "peak_source", "checked", "error_ratio", "rechecks", "ecc_corrected", "ecc_uncorrected",
  "clock_mhz", "throttle", "power_w", "temperature_c", "gflop_per_j", "other_processes", "trace_s",
  "trace_w", "raw_us", "raw_at_s", "raw_mhz", "raw_w", "args", "ptx_hash", "registers",
  "spill_bytes", "shared_bytes", "occupancy", "outputs", "difference", "cases_left",
}

---@type table<string, boolean>
fields.is_result = {}
for _, name in ipairs(fields.results) do
  fields.is_result[name] = true
end

---The keys that shape a sweep and belong to no case.
fields.structure = { "cases", "vars", "where", "record", "tuning" }

---The names of a script's own axes in a row.
---@param row table<string, any>
---@return fun(): string?
function fields.vars(row)
  return (row.vars or ""):gmatch "[^,]+"
end

---Every field that any of the rows has: a script's own, then keys, then results.
---@param rows bb.Row[]
---@return string[]
function fields.of(rows)
  local present, names = {}, {}
  for _, row in ipairs(rows) do
    for name in pairs(row) do
      present[name] = true
    end
  end
  for _, name in ipairs(text.sorted_keys(present)) do
    if not fields.key[name] and not fields.is_result[name] then
      names[#names + 1] = name
    end
  end
  for _, list in ipairs { fields.key_names, fields.results } do
    for _, name in ipairs(list) do
      names[#names + 1] = present[name] and name or nil
    end
  end
  return names
end

---The keys that say how much care a time gets.
fields.effort = { "seconds", "precision", "budget", "raw", "recheck" }

local incidental = { device = true, seed = true, size = true, check = true, count = true }
for _, name in ipairs(fields.effort) do
  incidental[name] = true
end

---A key at its default counts as absent, as it is in a record from before the key existed.
---@param row bb.Row
---@param key bb.Key
---@return boolean
local function is_default(row, key)
  local name, value = key.name, row[key.name]
  return value == key.default
    or name == "algo" and value == "h1"
    or name == "out_of_place" and row.ctype ~= row.outtype
    or name == "ldd" and value == row.ldc
end

---@type bb.Key[]
local identifying = {}
for _, key in ipairs(fields.keys) do
  identifying[#identifying + 1] = not incidental[key.name] and key or nil
end

---A string that is equal for two rows if they are the same case.
---@param row bb.Row
---@return string
function fields.identity(row)
  local parts = {}
  ---@param name string
  local function note(name)
    parts[#parts + 1] = ("%s=%q"):format(name, text.of(row[name]))
  end
  for _, key in ipairs(identifying) do
    local value = row[key.name]
    if value ~= nil and value ~= key.default and not is_default(row, key) then
      if math.type(value) == "integer" or key.choices and type(value) == "string" then
        parts[#parts + 1] = key.name .. "=" .. value
      else
        note(key.name)
      end
    end
  end
  for name in fields.vars(row) do
    note(name)
  end
  if row.args then
    note "args"
  end
  return table.concat(parts, " ")
end

---A new table with a row's keys and vars, and none of its results.
---@param row bb.Row
---@return table<string, any>
function fields.case_of(row)
  local case = {}
  for name, value in pairs(row) do
    if not fields.is_result[name] or name == "vars" or name == "args" then
      case[name] = value
    end
  end
  return case
end

---The keys that would give a row's case again in a sweep, and its vars.
---@param row bb.Row
---@return table<string, any>
function fields.spec_of(row)
  local spec = {}
  for _, key in ipairs(fields.keys) do
    -- To name one of cuBLASLt's keys is to choose that library.
    local value = row[key.name]
    local named = value ~= nil and value ~= key.default or key.group == "flag"
    if named and key.name ~= "size" then
      spec[key.name] = value
    end
  end
  for name in fields.vars(row) do
    spec.vars = spec.vars or {}
    spec.vars[name] = row[name]
  end
  return spec
end

---The rate that says most about a row: that of its arithmetic, unless it does little for each byte.
---@param row table<string, any>
---@return "gflops"|"gbps"
function fields.rate_of(row)
  return (row.flops or 0) < 2 * (row.bytes or 0) and row.routine ~= "gemm" and "gbps" or "gflops"
end

---A string that is equal for two rows if one was measured just as the other would be.
---@param row bb.Row
---@return string
function fields.origin(row)
  local parts = { fields.identity(row), tostring(row.device), tostring(row.seed), row.ptx_hash }
  for _, name in ipairs(fields.effort) do
    parts[#parts + 1] = text.of(row[name])
  end
  return table.concat(parts, " ")
end

---The fields in which rivals may differ.
fields.of_entrant = { "impl", "algo", "defines", "block", "grid", "shared", "args", "ptx_hash" }

local summarised = { flag = true, layout = true, lt = true }

---A case in a few words.
---@param row bb.Row
---@return string
function fields.summary(row)
  local words = { row.routine, row.type }
  for _, key in ipairs(fields.keys) do
    local value = row[key.name]
    local departs = summarised[key.group] and key.default ~= nil and not is_default(row, key)
    departs = departs or key.name:sub(1, 5) == "align" or key.name == "math" and value ~= "default"
    if value ~= nil and (key.group == "dimension" or departs) then
      words[#words + 1] = key.name .. "=" .. text.of(value)
    end
  end
  words[#words + 1] = row.ptx_hash and "impl=" .. text.printable(row.impl)
  return table.concat(words, " ")
end

return fields

-- Functions on all the fields of a row: a script's vars, the keys of the case, and the results.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local keys = require "blasbench.schema.keys"
local result_fields = require "blasbench.schema.result_fields"
local shared_rows = require "blasbench.util.shared_rows"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---One case and its result. result_field_table.lua lists the fields.
---@class bb.Row
---@field routine string
---@field type string
---@field impl string
---@field device bb.DeviceName
---@field status "ok"|"wrong"|"unsupported"|"error"|"planned"
---@field reason? string
---@field reason_code? string
---@field time_us? number
---@field gflops? number
---@field gbps? number
---@field flops number
---@field bytes number
---@field checked boolean
---@field error_ratio? number
---@field rel_error? number
---@field [string] any

local fields = {}

---Iterates over the names of a row's vars, which are the script's own axes.
---@param row table<string, any>
---@return fun(): string?
function fields.vars(row)
  return (row.vars or ""):gmatch "[^,]+"
end

---Returns whether the name is that of a key or of a result field.
---@param name any
---@return boolean
function fields.is_known(name)
  return keys.by_name[name] ~= nil or result_fields.find(name) ~= nil
end

---Lists every field that any of the rows has: first a script's own, then keys, then results.
---@param rows table<string, any>[]
---@return string[]
function fields.of(rows)
  local row_with = {} -- For each name, a row that has it.
  local last_shared
  for _, row in ipairs(rows) do
    local shared = shared_rows.values_of(row)
    local is_like_last = shared and shared == last_shared
    for name in (is_like_last and next or pairs(row)), row do
      row_with[name] = row
    end
    last_shared = shared
  end
  local script_fields = {}
  for name, row in pairs(row_with) do
    if not keys.find(name, row) and not result_fields.find(name, row) then
      script_fields[name] = true
    end
  end
  local names = text.sorted_keys(script_fields)
  for _, list in ipairs { keys.list, result_fields.list } do
    for _, field in ipairs(list) do
      if row_with[field.name] and not script_fields[field.name] then
        names[#names + 1] = field.name
      end
    end
  end
  return names
end

---For the values that compact rows share, those that describe the case.
---@type table<table, bb.SharedValues>
local shared_case_of = setmetatable({}, { __mode = "k" })

---Returns a new table with a row's keys and vars, and none of its results. That of a compact row is
---compact too.
---@param row bb.Row
---@return table<string, any>
function fields.case_of(row)
  local case, shared = {}, shared_rows.values_of(row)
  if shared and row.vars ~= shared.vars then
    row, shared = values.merge(row), nil
  end
  for name, value in next, row do
    local result = result_fields.find(name, row)
    if not result or result.of_case then
      case[name] = value
    end
  end
  if shared then
    shared_case_of[shared] = shared_case_of[shared] or shared_rows.new(fields.case_of(shared))
    setmetatable(case, shared_case_of[shared])
  end
  return case
end

---Returns the description of a sweep that reproduces a row's case, on built-in data.
---@param row bb.Row
---@return table<string, any>
function fields.spec_of(row)
  local spec = {}
  for _, key in ipairs(keys.list) do
    -- Leave out a key that has its default value, since giving any cuBLASLt key selects cuBLASLt.
    local value = keys.value(row, key.name)
    local is_listed = key.name ~= "size" and key.name ~= "data"
    if is_listed and (value ~= key.default or key.group == "flag") then
      spec[key.name] = value
    end
  end
  for name in fields.vars(row) do
    spec.vars = spec.vars or {}
    spec.vars[name] = row[name]
  end
  return spec
end

---Returns the rate that describes a row best: bandwidth if it does little arithmetic for each byte.
---@param row table<string, any>
---@return "gflops"|"gbps"
function fields.rate_of(row)
  if row.routine ~= "gemm" and (row.flops or 0) < 2 * (row.bytes or 0) then
    return "gbps"
  end
  return "gflops"
end

local SUMMARIZED_GROUPS = { flag = true, step = true, layout = true, lt = true, handle = true }

---The keys that a summary may name.
local SUMMARIZED_KEYS = {}
for _, key in ipairs(keys.list) do
  local is_always = key.group == "dimension" or key.name:find "^align" ~= nil
  local has_default = key.name == "compute" or (SUMMARIZED_GROUPS[key.group] and key.default ~= nil)
  if is_always or has_default then
    table.insert(SUMMARIZED_KEYS, { key = key, is_always = is_always })
  end
end

---@param row bb.Row
---@param key bb.Key
---@return boolean
local function is_unusual(row, key)
  if key.name == "compute" then
    return row.compute ~= (catalog.precision_by_name[row.type] or row).compute
  end
  return not keys.is_default(row, key)
end

---Describes a case in a few words.
---@param row bb.Row
---@return string
function fields.summary(row)
  local words = { row.routine, row.type }
  for _, entry in ipairs(SUMMARIZED_KEYS) do
    local key = entry.key
    local value = row[key.name]
    local is_wanted = value ~= nil
      and (entry.is_always or (value ~= key.default and is_unusual(row, key)))
    if is_wanted and keys.find(key.name, row) then
      words[#words + 1] = key.name .. "=" .. text.of(value)
    end
  end
  if row.routine == core.script_routine.name then
    for _, name in ipairs { "size", "label" } do
      if row[name] ~= nil then
        words[#words + 1] = name .. "=" .. text.printable(text.of(row[name]))
      end
    end
  end
  if row.ptx_hash then
    words[#words + 1] = "impl=" .. text.printable(row.impl)
  end
  return table.concat(words, " ")
end

---The keys from which the defaults of all others follow.
fields.DECIDING_KEYS = { "routine", "type", "device" }
for _, key in ipairs(keys.list) do
  if key.group == "dimension" or key.group == "flag" then
    table.insert(fields.DECIDING_KEYS, key.name)
  end
end

---Returns the row with the same routine, type, dimensions and flags, and defaults for the rest.
---@param row table<string, any>
---@return table<string, any>
function fields.defaults_for(row)
  local case = {}
  for _, name in ipairs(fields.DECIDING_KEYS) do
    case[name] = row[name]
  end
  return core.plan(case, true) or {}
end

---Returns whether a row's `size` says something that its other keys do not. That is so if its
---routine has no dimensions of its own.
---@param row table<string, any>
---@return boolean
function fields.needs_size(row)
  return row.size ~= nil and row.routine == core.script_routine.name
end

return fields

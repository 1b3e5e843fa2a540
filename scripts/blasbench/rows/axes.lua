-- Finding, from rows alone, the axes of the sweep that made them.
local fields = require "blasbench.schema.fields"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

local axes = {}

---Of two fields that go together, the one that comes first here stands for both.
local LEADING = {
  "card", "device", "label", "routine", "type", "mode", "cache", "impl", "algo", "size",
}

---@param rows table<string, any>[]
---@return string[]
local function candidates(rows)
  local names, seen = {}, { seed = true, check = true }
  ---@param name string
  local function add(name)
    names[#names + 1] = not seen[name] and name or nil
    seen[name] = true
  end
  local last
  for _, row in ipairs(rows) do
    for name in fields.vars(row.vars ~= last and row or {}) do
      add(name)
    end
    last = row.vars
  end
  for _, list in ipairs { LEADING, fields.key_names, { "args", "ptx_hash", "uuid", "record" } } do
    for _, name in ipairs(list) do
      add(name)
    end
  end
  names[#names + 1] = "seed"
  return names
end

local ABSENT = {}

---Divides classes of rows further, by a field.
---@param rows table<string, any>[]
---@param class_of integer[]
---@param name string
---@return integer[] class_of
---@return integer count
local function refine(rows, class_of, name)
  local parts, finer, count = {}, {}, 0
  for index, row in ipairs(rows) do
    local class, value = class_of[index] or 1, row[name]
    value = value == nil and ABSENT or value
    local part = parts[class] or {}
    if not part[value] then
      count = count + 1
      parts[class], part[value] = part, count
    end
    finer[index] = part[value]
  end
  return finer, count
end

---@param rows table<string, any>[]
---@param name string
---@return boolean
function axes.varies(rows, name)
  local first = rows[1] and rows[1][name]
  for _, row in ipairs(rows) do
    if row[name] ~= first then
      return true
    end
  end
  return false
end

---The fields that are not the same in every row. With many rows, one pass over each is several
---times faster than a pass for each field.
---@param rows table<string, any>[]
---@return table<string, boolean>
function axes.varying(rows)
  local first, found, size = rows[1] or {}, {}, 0
  for _ in pairs(first) do
    size = size + 1
  end
  for _, row in ipairs(rows) do
    local shared = 0
    for name, value in pairs(row) do
      local other = first[name]
      found[name], shared = found[name] or value ~= other or nil, shared + (other == nil and 0 or 1)
    end
    for name in pairs(shared < size and first or ABSENT) do
      found[name] = found[name] or row[name] == nil or nil
    end
  end
  return found
end

---The fields that tell the rows apart, without those that follow from the ones before.
---@param rows table<string, any>[]
---@param given? string[] fields that are taken as known, and are not listed
---@return string[]
function axes.of(rows, given)
  local found, class_of, count, varying = {}, {}, 1, axes.varying(rows)
  for _, name in ipairs(given or {}) do
    class_of, count = refine(rows, class_of, name)
  end
  for _, name in ipairs(candidates(rows)) do
    if count < #rows and varying[name] then
      local finer, more = refine(rows, class_of, name)
      if more > count then
        found[#found + 1], class_of, count = name, finer, more
      end
    end
  end
  return found
end

---Divides rows by some fields, in the order in which their values first appear.
---@generic T
---@param rows T[]
---@param names string[]
---@return T[][]
function axes.divide(rows, names)
  local class_of, groups = {}, {}
  for _, name in ipairs(names) do
    class_of = refine(rows, class_of, name)
  end
  for index, row in ipairs(rows) do
    local class = class_of[index] or 1
    groups[class] = groups[class] or {}
    table.insert(groups[class], row)
  end
  return groups
end

---Each row's case in a few words, with whatever else tells it from those that have the same.
---@param rows bb.Row[]
---@return string[]
function axes.summaries(rows)
  local words, alike = {}, {}
  for index, row in ipairs(rows) do
    words[index] = fields.summary(row)
    alike[words[index]] = alike[words[index]] or { places = {} }
    table.insert(alike[words[index]], values.merge(row, { count = 0, label = "" }))
    table.insert(alike[words[index]].places, index)
  end
  for _, group in pairs(alike) do
    for _, name in ipairs(group[2] and axes.of(group) or {}) do
      for place, index in ipairs(group.places) do
        local value = group[place][name]
        words[index] = words[index] .. (value == nil and "" or " " .. name .. "=" .. text.of(value))
      end
    end
  end
  return words
end

return axes

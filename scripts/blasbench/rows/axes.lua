-- Finding, from rows alone, the axes of the sweep that made them.
local fields = require "blasbench.schema.fields"
local grouping = require "blasbench.util.grouping"
local keys = require "blasbench.schema.keys"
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
  for _, list in ipairs { LEADING, keys.names, { "args", "ptx_hash", "uuid", "record" } } do
    for _, name in ipairs(list) do
      add(name)
    end
  end
  names[#names + 1] = "seed"
  return names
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
    if shared < size then
      for name in pairs(first) do
        if row[name] == nil then
          found[name] = true
        end
      end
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
    class_of, count = grouping.split(rows, class_of, name)
  end
  for _, name in ipairs(candidates(rows)) do
    if count < #rows and varying[name] then
      local finer, more = grouping.split(rows, class_of, name)
      if more > count then
        found[#found + 1], class_of, count = name, finer, more
      end
    end
  end
  return found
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

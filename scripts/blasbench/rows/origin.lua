-- Remembers which record each loaded row came from, so that it can be saved under the same header.
local values = require "blasbench.util.values"

local origin = {}

---@type table<table, { name: string, header: table<string, any> }>
local record_of = setmetatable({}, { __mode = "k" })

---@param record bb.Record
function origin.remember(record)
  local source = { name = record.name, header = record.header }
  for _, row in ipairs(record.rows) do
    record_of[row] = source
  end
end

---Returns the name and the header of a row's record, or nil for a row of this run.
---@param row table<string, any>
---@return { name: string, header: table<string, any> }?
function origin.of(row)
  return record_of[row]
end

---Returns a copy of a row that has the same origin.
---@param row table<string, any>
---@return table<string, any>
function origin.copy(row)
  local copy = values.merge(row)
  record_of[copy] = record_of[row]
  return copy
end

return origin

-- A record that a run goes on with: which of its rows are whose, and whether it is this run's.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local grouping = require "blasbench.util.grouping"
local identity = require "blasbench.schema.identity"
local jsonl = require "blasbench.rows.jsonl"

---@class bb.Resume
---@field record bb.Record
---@field private left table<string, bb.Row[]> the rows that no case has taken, by what made them
---@field private taken table<bb.Row, boolean>
local Resume = {}
Resume.__index = Resume

---Nothing, for a record that has no results and is so started afresh.
---@param earlier bb.Record
---@return bb.Resume?
function Resume.new(earlier)
  local _, left = grouping.by(earlier.rows, function(row)
    if row.status == "planned" then
      return nil
    end
    return identity.measurement(row)
  end)
  return next(left) and setmetatable({ record = earlier, left = left, taken = {} }, Resume)
end

---@param name string
---@param was any
---@param is any
function Resume:require_same(name, was, is)
  if jsonl.json(was) ~= jsonl.json(is) then
    local message = "cannot resume %s: its %s was %s and is now %s; use a new file"
    core.usage_error(message:format(self.record.name, name, jsonl.json(was), jsonl.json(is)))
  end
end

---Rows that differ in these must not stand under one header.
local SETTING = {
  "card", "uuid", "processors", "driver_version", "library", "library_version", "environment",
  "shard",
}

---@param header table<string, any> this run's
function Resume:check_header(header)
  for _, name in ipairs(SETTING) do
    self:require_same(name, self.record.header[name], header[name])
  end
end

---A routine without operands has no reference, and the reference is not checked against itself.
---@param row bb.Row
---@return boolean
local function can_be_checked(row)
  local impl = catalog.capabilities(row.device).impls[row.impl]
  return catalog.routine(row.routine).has_operands and not (impl and impl.is_reference)
end

---The row that the record has for a planned case. Each is given out once.
---@param planned bb.Planned
---@return bb.Row?
function Resume:take(planned)
  local origin = identity.measurement(planned.row)
  local rows = self.left[origin] or {}
  local needs_check = planned.check and can_be_checked(planned.row)
  for index, row in ipairs(rows) do
    local is_checked = row.checked or not needs_check or row.status ~= "ok"
    if is_checked and not (row.hurried and planned.has_own_budget) then
      self.taken[table.remove(rows, index)] = true
      self.left[origin] = rows[1] and rows
      return row
    end
  end
  return nil
end

---A run measures its sweeps in order, so once it has something new to measure, or ends, a row that
---no case has taken is another sweep's.
function Resume:check_all_taken()
  for _, row in ipairs(next(self.left) and self.record.rows or {}) do
    if not self.taken[row] and row.status ~= "planned" then
      local message = "cannot resume %s: it is from another sweep, since this one has no case that "
        .. "is measured as its %s was; give the options of `%s`, or use a new file"
      local command = jsonl.command_text(self.record.header.command)
      core.usage_error(message:format(self.record.name, fields.summary(row), command))
    end
  end
end

return Resume

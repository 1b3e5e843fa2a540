-- A record that a run goes on with: which of its rows are whose, and whether it is this run's.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local record = require "blasbench.rows.jsonl"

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
  local left = {}
  for _, row in ipairs(earlier.rows) do
    if row.status ~= "planned" then
      local origin = fields.origin(row)
      left[origin] = left[origin] or {}
      table.insert(left[origin], row)
    end
  end
  return next(left) and setmetatable({ record = earlier, left = left, taken = {} }, Resume)
end

---@param name string
---@param was any
---@param is any
function Resume:require_same(name, was, is)
  if record.json(was) ~= record.json(is) then
    local message = "cannot resume %s: its %s was %s and is now %s; use a new file"
    core.refuse(message:format(self.record.name, name, record.json(was), record.json(is)))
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

---The row that the record has for a planned case. Each is given out once.
---@param planned bb.Planned
---@return bb.Row?
function Resume:take(planned)
  local origin = fields.origin(planned.row)
  local rows = self.left[origin] or {}
  for index, row in ipairs(rows) do
    local never_checked = row.impl == "reference" or row.routine == "kernel"
    local is_checked = row.checked or never_checked or not planned.check or row.status ~= "ok"
    if is_checked and not (row.hurried and planned.patient) then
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
      local command = record.command_text(self.record.header.command)
      core.refuse(message:format(self.record.name, fields.summary(row), command))
    end
  end
end

return Resume

-- The files named by --out. A record is written as rows arrive, and a view when the run ends.
-- No file is changed before there is a row to put in it.
local core = require "blasbench.core"
local csv = require "blasbench.csv"
local fields = require "blasbench.fields"
local record = require "blasbench.record"

---@type table<string, fun(rows: bb.Row[]): string>
local views = { csv = csv.render }

---@class bb.Outputs
---@field notices string[] for the user
---@field private records { path: string, file?: file* }[]
---@field private views { path: string, render: fun(rows: bb.Row[]): string }[]
---@field private rows bb.Row[] all that the records hold
---@field private header? table<string, any>
---@field private earlier? bb.Record the record that is resumed
---@field private finished table<string, bb.Row[]> its rows, by what made them
local Outputs = {}
Outputs.__index = Outputs

---@generic T
---@param path string
---@param result T?
---@param cause? string
---@return T
local function written(path, result, cause)
  if not result then
    core.fail(("cannot write %s: %s"):format(path, (tostring(cause):gsub("^.*: ", ""))))
  end
  return result
end

---@param path string
local function check_writable(path)
  if core.file_size(path) then
    written(path, io.open(path, "ab")):close()
  else
    written(path, core.writable(path:match "^.*/" or "."))
  end
end

---A record with nothing but plans in it is started afresh.
---@param path string
function Outputs:resume(path)
  local earlier = record.read(path)
  for _, row in ipairs(earlier.rows) do
    if row.status ~= "planned" then
      self.earlier, self.rows = earlier, earlier.rows
    end
    if row.status ~= "planned" and row.status ~= "error" then
      local origin = fields.origin(row)
      self.finished[origin] = self.finished[origin] or {}
      table.insert(self.finished[origin], row)
    end
  end
end

---@param path string
---@param settings bb.Settings
function Outputs:add(path, settings)
  local extension = (path:match "%.(%w+)$" or ""):lower()
  local is_record, exists = extension == "jsonl", (core.file_size(path) or 0) > 0
  if not is_record and not views[extension] then
    core.refuse(("--out %s: the name must end in .jsonl or .csv"):format(path))
  elseif path:find "%.jsonl," or path:find "%.csv," then
    core.refuse(("--out %s: give --out once for each file"):format(path))
  elseif is_record and settings.resume and self.records[1] then
    core.refuse "--resume goes on with one record; give only one .jsonl"
  elseif is_record and exists and not (settings.force or settings.resume) then
    core.refuse(path .. " exists; replace it with --force, or go on with it with --resume")
  end
  check_writable(path)
  if exists and settings.dry_run then
    table.insert(self.notices, "a dry run replaces no file, so " .. path .. " is left as it is")
  elseif is_record then
    table.insert(self.records, { path = path })
    if exists and settings.resume then
      self:resume(path)
    end
  else
    table.insert(self.views, { path = path, render = views[extension] })
  end
end

---Checks the files, so that a long run cannot end at a path that was wrong from the start.
---@param settings bb.Settings
---@return bb.Outputs
function Outputs.new(settings)
  local self =
    setmetatable({ notices = {}, records = {}, views = {}, rows = {}, finished = {} }, Outputs)
  local seen = {}
  for _, path in ipairs(settings.out) do
    if seen[path] then
      core.refuse(("--out %s is given twice"):format(path))
    end
    self:add(path, settings)
    seen[path] = true
  end
  if settings.resume and not self.records[1] and not self.notices[1] then
    core.refuse "--resume needs --out FILE.jsonl, the record to go on with"
  end
  return self
end

---Rows that differ in these must not stand under one header.
local setting = {
  "card",
  "uuid",
  "processors",
  "driver_version",
  "library",
  "library_version",
  "environment",
}

---Fixes the records' header, unless that has been done.
---@param make_header fun(): table<string, any>
function Outputs:start(make_header)
  if self.header or not self.records[1] then
    return
  end
  local header = make_header()
  for _, name in ipairs(self.earlier and setting or {}) do
    local was, is = record.json(self.earlier.header[name]), record.json(header[name])
    if was ~= is then
      local message = "cannot resume %s: its %s was %s and is now %s; use a new file"
      core.refuse(message:format(self.records[1].path, name, was, is))
    end
  end
  self.header = header
end

---The row that the resumed record has for a planned case. Each is given out once.
---@param planned bb.Planned
---@return bb.Row?
function Outputs:take_finished(planned)
  local rows = self.earlier and self.finished[fields.origin(planned.row)] or {}
  for index, row in ipairs(rows) do
    local never_checked = row.impl == "reference" or row.routine == "kernel"
    if row.checked or never_checked or not planned.check or row.status ~= "ok" then
      return table.remove(rows, index)
    end
  end
  return nil
end

---@param path string
---@return file*
function Outputs:open(path)
  local earlier = self.earlier
  if earlier then
    written(path, core.truncate(path, earlier.intact))
  end
  local file = written(path, io.open(path, earlier and "ab" or "wb"))
  written(path, file:setvbuf "no")
  if not earlier then
    written(path, file:write(record.header_line(self.header)))
  elseif earlier.open_line then
    written(path, file:write "\n")
  end
  return file
end

---@param row bb.Row a new one
function Outputs:write(row)
  table.insert(self.rows, row)
  for _, entry in ipairs(self.records) do
    entry.file = entry.file or self:open(entry.path)
    written(entry.path, entry.file:write(record.row_line(row)))
  end
end

function Outputs:finish()
  for _, view in ipairs(self.rows[1] and self.views or {}) do
    local content = view.render(self.rows)
    local file <close> = written(view.path, io.open(view.path, "wb"))
    written(view.path, file:write(content))
    written(view.path, file:flush())
  end
  for _, entry in ipairs(self.records) do
    if entry.file then
      written(entry.path, entry.file:close())
    end
  end
end

return Outputs

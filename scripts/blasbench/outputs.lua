-- The files named by --out. A record is written as rows arrive, and a view when the run ends.
-- No file is changed before there is a row to put in it.
local core = require "blasbench.core"
local csv = require "blasbench.csv"
local fields = require "blasbench.fields"
local record = require "blasbench.record"
local text = require "blasbench.text"

---@type table<string, fun(rows: bb.Row[]): string>
local views = { csv = csv.render }

---@class bb.Outputs
---@field private records { path: string, file?: file*, earlier?: bb.Record }[]
---@field private views { path: string, render: fun(rows: bb.Row[]): string }[]
---@field private finished table<string, bb.Row[]> rows of the resumed record, by what made them
---@field private started boolean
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
  local existed = core.file_size(path)
  written(path, io.open(path, "ab")):close()
  if not existed then
    os.remove(path)
  end
end

---@param row bb.Row
---@return string
local function origin(row)
  return table.concat({ fields.identity(row), row.device, row.seed, text.of(row.seconds) }, " ")
end

---@param path string
---@param settings bb.Settings
function Outputs:add_record(path, settings)
  local entry = { path = path }
  if (core.file_size(path) or 0) > 0 and settings.resume and not self.records[1] then
    entry.earlier = record.read(path)
    for _, row in ipairs(entry.earlier.rows) do
      if row.status ~= "planned" and row.status ~= "error" then
        self.finished[origin(row)] = self.finished[origin(row)] or {}
        table.insert(self.finished[origin(row)], row)
      end
    end
  elseif (core.file_size(path) or 0) > 0 and not settings.force then
    core.refuse(path .. " exists; replace it with --force, or go on with it with --resume")
  end
  self.records[#self.records + 1] = entry
end

---Checks the files, so that a long run cannot end at a path that was wrong from the start.
---@param settings bb.Settings
---@return bb.Outputs
function Outputs.new(settings)
  local self = setmetatable({ records = {}, views = {}, finished = {}, started = false }, Outputs)
  local seen = {}
  for _, path in ipairs(settings.out) do
    local extension = (path:match "%.(%w+)$" or ""):lower()
    if seen[path] then
      core.refuse(("--out %s is given twice"):format(path))
    elseif extension == "jsonl" then
      self:add_record(path, settings)
    elseif views[extension] then
      self.views[#self.views + 1] = { path = path, render = views[extension] }
    else
      core.refuse(("--out %s: the name must end in .jsonl or .csv"):format(path))
    end
    check_writable(path)
    seen[path] = true
  end
  if settings.resume and not self.records[1] then
    core.refuse "--resume needs --out FILE.jsonl, the record to go on with"
  end
  return self
end

---Rows from two cards or two libraries must not stand under one header.
---@param path string
---@param before table<string, any>
---@param now table<string, any>
local function check_same_setting(path, before, now)
  for _, name in ipairs { "card", "uuid", "driver_version", "library_version", "environment" } do
    local was, is = record.header_line { before[name] }, record.header_line { now[name] }
    if was ~= is then
      core.refuse(
        ("cannot resume %s: its %s was %s and is now %s; use a new file"):format(
          path,
          name,
          was:match "^.(.*).\n",
          is:match "^.(.*).\n"
        )
      )
    end
  end
end

---Starts the records, unless that has been done.
---@param make_header fun(): table<string, any>
function Outputs:start(make_header)
  if self.started or not self.records[1] then
    return
  end
  local header = make_header()
  for _, entry in ipairs(self.records) do
    local path, earlier, first = entry.path, entry.earlier, record.header_line(header)
    if earlier then
      check_same_setting(path, earlier.header, header)
      written(path, core.truncate(path, earlier.intact))
      first = earlier.open_line and "\n" or ""
    end
    entry.file = written(path, io.open(path, earlier and "ab" or "wb"))
    written(path, entry.file:setvbuf "no")
    written(path, entry.file:write(first))
  end
  self.started = true
end

---The row that the resumed record has for a planned case. Each is given out once.
---@param planned bb.Planned
---@return bb.Row?
function Outputs:take_finished(planned)
  local rows = next(self.finished) and self.finished[origin(planned.row)] or {}
  for index, row in ipairs(rows) do
    if row.checked or not planned.check or row.status ~= "ok" or row.impl == "reference" then
      return table.remove(rows, index)
    end
  end
  return nil
end

---@param row bb.Row
---@param resumed boolean whether it came from take_finished
function Outputs:write(row, resumed)
  for _, entry in ipairs(self.records) do
    if not (resumed and entry.earlier) then
      written(entry.path, entry.file:write(record.row_line(row)))
    end
  end
end

---@param rows bb.Row[]
function Outputs:finish(rows)
  for _, view in ipairs(rows[1] and self.views or {}) do
    local file <close> = written(view.path, io.open(view.path, "wb"))
    written(view.path, file:write(view.render(rows)))
    written(view.path, file:flush())
  end
  for _, entry in ipairs(self.records) do
    if entry.file then
      written(entry.path, entry.file:close())
    end
  end
end

return Outputs

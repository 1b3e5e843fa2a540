-- Writes the files that --out names. A record (.jsonl) is written as its rows arrive. A report file
-- is written when the run ends. No file is changed before there is something to put in it.
local core = require "blasbench.core"
local files = require "blasbench.util.files"
local launcher = require "blasbench.run.launcher"
local jsonl = require "blasbench.rows.jsonl"

---The module that renders each kind of file, by extension. It is loaded only if it is needed.
local RENDERERS = {
  csv = "blasbench.report.csv",
  md = "blasbench.report.markdown",
  html = "blasbench.report.html",
  svg = "blasbench.report.svg",
}

---@class bb.Outputs
---@field notices string[] Messages for the user.
---@field header? table<string, any>
---@field resumed? bb.Resume
---@field private records { path: string, file?: file* }[]
---@field private report_files string[]
---@field private may_overwrite boolean An existing record may be replaced or continued.
local Outputs = {}
Outputs.__index = Outputs

---@param path string
---@return string
function Outputs.extension(path)
  return (path:match "%.(%w+)$" or ""):lower()
end

---Returns a document as the text of a report file.
---@param path string
---@param document bb.Document
---@return string
function Outputs.render(path, document)
  return require(RENDERERS[Outputs.extension(path)]).render(document)
end

---@param path string
---@param name string What the message calls the path's source.
function Outputs.check_extension(path, name)
  local extension = Outputs.extension(path)
  if extension ~= "jsonl" and not RENDERERS[extension] then
    local message = "%s %s: the name must end in .jsonl, .csv, .md, .html or .svg"
    core.usage_error(message:format(name, path))
  end
end

---@param path string
---@param settings bb.Settings
function Outputs:add(path, settings)
  Outputs.check_extension(path, "--out")
  local is_record = Outputs.extension(path) == "jsonl"
  local exists = (core.file_size(path) or 0) > 0
  -- This detects a list of files, such as "a.csv,b.md".
  local extension_before_comma = path:match "%.(%a+),"
  if extension_before_comma == "jsonl" or RENDERERS[extension_before_comma] then
    core.usage_error(("--out %s: give --out once for each file"):format(path))
  elseif is_record and settings.resume and self.records[1] then
    core.usage_error "--resume goes on with one record; give only one .jsonl"
  elseif is_record and exists and not self.may_overwrite then
    local hint = launcher.task().tasks > 1 and "; %h and %r in its name keep tasks apart" or ""
    core.usage_error(
      path .. " exists; replace it with --force, or go on with it with --resume" .. hint
    )
  end
  files.check_writable(path)
  if exists and settings.dry_run then
    table.insert(self.notices, "a dry run replaces no file, so " .. path .. " is left as it is")
  elseif is_record then
    table.insert(self.records, { path = path })
    if exists and settings.resume and not jsonl.has_only_partial_header(path) then
      local earlier = jsonl.read(path)
      if earlier.notice then
        table.insert(self.notices, earlier.notice)
      end
      self.resumed = require("blasbench.run.resume").new(earlier)
    end
  else
    table.insert(self.report_files, path)
  end
end

---Checks every path at once, so that a long run cannot fail at its end because of a bad one.
---@param settings bb.Settings
---@return bb.Outputs
function Outputs.new(settings)
  local self = setmetatable({ notices = {}, records = {}, report_files = {} }, Outputs)
  self.may_overwrite = settings.force or settings.resume or false
  local seen = {}
  for _, pattern in ipairs(settings.out) do
    local path = launcher.path(pattern)
    if seen[path] then
      core.usage_error(("--out %s is given twice"):format(path))
    end
    self:add(path, settings)
    seen[path] = true
    if path == pattern and launcher.task().tasks > 1 and Outputs.extension(path) ~= "jsonl" then
      table.insert(self.notices, "other tasks may write " .. path .. " too; %r keeps them apart")
    end
  end
  if settings.resume and not self.records[1] and not (settings.dry_run and self.notices[1]) then
    core.usage_error "--resume needs --out FILE.jsonl, the record to go on with"
  end
  return self
end

---Sets the header, unless it is already set or no file needs one.
---@param make_header fun(): table<string, any>
function Outputs:start(make_header)
  if self.header or not (self.records[1] or self.report_files[1]) then
    return
  end
  local header = make_header()
  if self.resumed then
    self.resumed:check_header(header)
    header = self.resumed.record.header
  end
  self.header = header
end

---Raises an error if the resumed record has rows from another sweep. No file is changed then.
function Outputs:check_resumed()
  if self.resumed then
    -- If the check raises its error, the list stays empty, so `finish` writes no report file.
    local report_files = self.report_files
    self.report_files = {}
    self.resumed:check_all_taken()
    self.report_files = report_files
  end
end

---Opens and locks a record, and makes it ready for the next row.
---@param path string
---@return file*
function Outputs:open(path)
  local earlier = self.resumed and self.resumed.record
  local file = files.check_write(path, io.open(path, "ab"))
  local is_locked = core.lock(file)
  local size = core.file_size(path) or 0
  if not is_locked or (size > 0 and not self.may_overwrite) then
    file:close()
    core.runtime_error(
      path .. " is being written by another process; %h and %r in --out keep tasks apart"
    )
  elseif size > 0 then
    files.check_write(path, core.truncate(path, earlier and earlier.intact_bytes or 0))
  end
  files.check_write(path, file:setvbuf "no")
  if not earlier then
    files.check_write(path, file:write(jsonl.header_line(self.header)))
  elseif earlier.lacks_final_newline then
    files.check_write(path, file:write "\n")
  end
  return file
end

---@param row bb.Row A row that the record does not have yet.
function Outputs:write(row)
  for _, entry in ipairs(self.records) do
    entry.file = entry.file or self:open(entry.path)
    files.check_write(entry.path, entry.file:write(jsonl.row_line(row)))
  end
end

---Closes the records and writes the report files. If one file fails, the others are still written,
---and the last error is raised at the end.
---@param rows bb.Row[] All rows of the run.
---@param report? bb.Report What the script has given to bb.report.
---@param cut_short? string Why the run did not reach its end.
function Outputs:finish(rows, report, cut_short)
  local failure
  ---@param ok boolean
  ---@param message any
  local function remember_failure(ok, message)
    if not ok and message then
      failure = message
    end
  end
  for _, entry in ipairs(self.records) do
    if entry.file then
      remember_failure(pcall(files.check_write, entry.path, entry.file:close()))
    end
  end
  if self.report_files[1] and (rows[1] or report) then
    local records = {}
    if rows[1] then
      records[1] = { header = self.header, rows = rows }
    end
    local document = require("blasbench.report.document").new(report or {}, records, cut_short)
    for _, path in ipairs(self.report_files) do
      remember_failure(pcall(function()
        files.write(path, Outputs.render(path, document))
      end))
    end
  end
  if failure then
    error(failure, 0)
  end
end

return Outputs

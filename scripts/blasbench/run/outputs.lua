-- Writes the files that --out names. A record (.jsonl) is written as its rows arrive. A report file
-- is written when the run ends. No file is changed before there is something to put in it.
local core = require "blasbench.core"
local files = require "blasbench.util.files"
local launcher = require "blasbench.run.launcher"
local jsonl = require "blasbench.rows.jsonl"
local RecordWriter = require "blasbench.run.record_writer"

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
---@field private records (bb.RecordWriter|bb.WorkerTask)[]
---@field private task? bb.WorkerTask
---@field private report_files string[]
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

---Raises an error if a record exists, and may be neither replaced nor continued.
---@param path string
---@param settings bb.Settings
local function check_replaceable(path, settings)
  if (core.file_size(path) or 0) > 0 and not (settings.force or settings.resume) then
    local hint = launcher.task().tasks > 1 and "; %h and %r in its name keep tasks apart" or ""
    core.usage_error(
      path .. " exists; replace it with --force, or go on with it with --resume" .. hint
    )
  end
end

---Checks the paths of --out, and keeps those of the report files.
---@private
---@param settings bb.Settings
---@param is_worker boolean Its parent has checked the records, and has written to them since.
---@return string[] record_paths
function Outputs:check_paths(settings, is_worker)
  local seen, record_paths = {}, {}
  for _, pattern in ipairs(settings.out) do
    local path = launcher.path(pattern)
    local is_record = Outputs.extension(path) == "jsonl"
    Outputs.check_extension(path, "--out")
    -- This detects a list of files, such as "a.csv,b.md".
    local extension_before_comma = path:match "%.(%a+),"
    if seen[path] then
      core.usage_error(("--out %s is given twice"):format(path))
    elseif extension_before_comma == "jsonl" or RENDERERS[extension_before_comma] then
      core.usage_error(("--out %s: give --out once for each file"):format(path))
    elseif is_record and settings.resume and record_paths[1] then
      core.usage_error "--resume goes on with one record; give only one .jsonl"
    elseif is_record and not is_worker then
      check_replaceable(path, settings)
    end
    seen[path] = true
    files.check_writable(path)
    if settings.dry_run and (core.file_size(path) or 0) > 0 then
      table.insert(self.notices, "a dry run replaces no file, so " .. path .. " is left as it is")
    else
      table.insert(is_record and record_paths or self.report_files, path)
    end
    if path == pattern and launcher.task().tasks > 1 and not is_record then
      table.insert(self.notices, "other tasks may write " .. path .. " too; %r keeps them apart")
    end
  end
  if settings.resume and not record_paths[1] and not (settings.dry_run and self.notices[1]) then
    core.usage_error "--resume needs --out FILE.jsonl, the record to go on with"
  end
  return record_paths
end

---Reads the record that --resume goes on with.
---@private
---@param path string
---@param max_bytes? integer
function Outputs:resume(path, max_bytes)
  local earlier = jsonl.read(path, max_bytes)
  if earlier.notice then
    table.insert(self.notices, earlier.notice)
  end
  self.resumed = require("blasbench.run.resume").new(earlier)
  if self.resumed and earlier.header.version ~= core.version then
    local message = "%s is from another version of blasbench, which may have timed its rows "
      .. "differently; to measure every case with this version, use a new file"
    table.insert(self.notices, message:format(path))
  end
end

---@private
---@param path string
---@param settings bb.Settings
function Outputs:open_record(path, settings)
  local writer = RecordWriter.open(path)
  table.insert(self.records, writer)
  -- Another run may have written it between the first check and the lock.
  check_replaceable(path, settings)
  local exists = (core.file_size(path) or 0) > 0
  if exists and settings.resume and not jsonl.has_only_partial_header(path) then
    self:resume(path)
    writer.earlier = self.resumed and self.resumed.record
  end
end

---Checks every path at once, so that a long run cannot fail at its end because of a bad one.
---@param settings bb.Settings
---@param task? bb.WorkerTask A worker sends its rows to its parent, which writes the records.
---@return bb.Outputs
function Outputs.new(settings, task)
  local self = setmetatable({ notices = {}, records = {}, report_files = {} }, Outputs)
  local record_paths = self:check_paths(settings, task ~= nil)
  if task then
    self.task, self.records[1] = task, task
    if task.resumed_bytes then
      self:resume(record_paths[1], task.resumed_bytes)
    end
    self.notices = {} -- The parent has given them.
    return self
  end
  for _, path in ipairs(record_paths) do
    local is_open, failure = pcall(self.open_record, self, path, settings)
    if not is_open then
      pcall(self.close_records, self)
      error(failure, 0)
    end
  end
  return self
end

---Returns whether rows go into a record, or to a parent that may have one.
---@return boolean
function Outputs:has_record()
  return self.records[1] ~= nil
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
  if self.task then
    self.task:write_header(header)
  end
end

---Raises an error if the resumed record has rows from another sweep. No file is changed then.
function Outputs:check_resumed()
  if self.resumed then
    -- If the check raises its error, the list stays empty, so no report file is written.
    local report_files = self.report_files
    self.report_files = {}
    self.resumed:check_all_taken()
    self.report_files = report_files
  end
end

---@param line string A row that the record does not have yet.
function Outputs:write(line)
  for _, record in ipairs(self.records) do
    record:write(self.header, line)
  end
end

---@param amendments bb.Amendment[]
function Outputs:amend(amendments)
  if not amendments[1] then
    return
  end
  for _, record in ipairs(self.records) do
    record:amend(amendments)
  end
end

---Calls a function for each item, even if one call fails. The last error is raised at the end.
---@generic T
---@param items T[]
---@param work fun(item: T)
local function try_each(items, work)
  local failure
  for _, item in ipairs(items) do
    local ok, message = pcall(work, item)
    if not ok then
      failure = message
    end
  end
  if failure then
    error(failure, 0)
  end
end

function Outputs:close_records()
  local records = self.records
  self.records = {}
  try_each(records, function(record)
    record:close()
  end)
end

---@param rows bb.Row[] All rows of the run.
---@param report? bb.Report What the script has given to bb.report.
---@param cut_short? string Why the run did not reach its end.
function Outputs:write_reports(rows, report, cut_short)
  if not (self.report_files[1] and (rows[1] or report)) then
    return
  end
  local records = {}
  if rows[1] then
    records[1] = { header = self.header, rows = rows }
  end
  local spec, saved_tables = report or {}, nil
  if not rows[1] then
    spec, saved_tables = require("blasbench.report.saved_report").restore(spec)
  end
  local document = require("blasbench.report.document").new(spec, records, cut_short, saved_tables)
  try_each(self.report_files, function(path)
    files.write(path, Outputs.render(path, document))
  end)
end

return Outputs
